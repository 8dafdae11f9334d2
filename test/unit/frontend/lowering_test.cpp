#include <gtest/gtest.h>

#include "compiler/ir/traverse.h"
#include "test/unit/frontend/compile.h"

namespace ndk::testing {
namespace {

using ir::StmtKind;
using DimKind = rt::Dim::Kind;

constexpr const char* kSignature =
    "(float32[n] y, int32[n] c) << [i in n] << (float32[n] x, int32[n] p, int32 s, int64 w): ";

int countOf(StmtKind kind, const std::string& body, const std::string& funcs = "") {
  const Compiled compiled = compile(funcs + kSignature + body);
  EXPECT_EQ(compiled.messages, "");
  int count = 0;
  ir::forEachStmt(compiled.kernels.at(0).body,
                  [&](const ir::Stmt& stmt) { count += stmt.kind == kind ? 1 : 0; });
  return count;
}

/// How the first dim of the first input is bound.
DimKind firstDim(const std::string& source) {
  return compile(source).program.value().kernels[0].signature.parameters[0].dims[0].kind;
}

TEST(Lowering, AccumulationsAreFoundInEverySpelling) {
  for (const char* body :
       {"y(0) += x(i);", "y(0) -= 1;", "y[0] *= 2;", "c(p(i))++;", "--c(0);", "c(0) ^= s;",
        "y(0) = y[0] + x(i);", "y(0) = x(i) * 2 + y(0);", "c(p(i)) = c(p(i)) - 1;",
        "y(0) = min(y(0), x(i));", "c(0) = max(i, c(0));", "s > 0 && c(0)++;"}) {
    EXPECT_EQ(countOf(StmtKind::Accumulate, body), 1) << body;
    EXPECT_EQ(countOf(StmtKind::Store, body), 0) << body;
  }
  EXPECT_EQ(countOf(StmtKind::Accumulate, "y(0) = y(0) + x(i) - 1;"), 2);
  EXPECT_EQ(countOf(StmtKind::Accumulate, "add(y(0));", "func void add(float32 &a) { a += 1; }"),
            1);
}

TEST(Lowering, OtherUpdatesAreALoadAndAStore) {
  for (const char* body :
       {"y(0) /= 2;", "y(0) = 1 - y(0);", "y(0) = y(0) * 2 + 1;", "int32 k = c(0)++;",
        "y(0) = hypot(y(0), 1);", "c(i) = c(i) + 0.5 + 0.5;", "int32 k = 0; y(k) = k++ + y(k);",
        "int32 k = 0; y(k++) = y(k++) + 1;"}) {
    EXPECT_EQ(countOf(StmtKind::Accumulate, body), 0) << body;
    EXPECT_EQ(countOf(StmtKind::Store, body), 1) << body;
  }
}

TEST(Lowering, AThreePartLoopThatCountsIsARange) {
  for (const char* header :
       {"for (int j = 0; j < n; j++)", "for (int j = n - 1; j >= 0; --j)",
        "for (int j = 0; j <= i; j += 2)", "for (int j = p(0); p(1) > j; j = j + 1)",
        "int j; for (j = 0; j < 9; j += 3)", "for (int j = 0; j < s; j++) if (x(j)) break; else"}) {
    EXPECT_EQ(countOf(StmtKind::For, std::string(header) + " y(i) += 1;"), 1) << header;
  }
}

TEST(Lowering, AThreePartLoopThatMayDoMoreIsNot) {
  for (const char* body :
       {"for (int j = 0; j < n; j++) j += p(j);", "int m = 9; for (int j = 0; j < m; j++) m--;",
        "for (int j = 0; j < c(i); j++) y(i) = 1;", "for (int j = 0; j < n; j += s) y(i) = 1;",
        "for (uint8 j = 0; j < 256; j++) y(i) = 1;", "for (int j = 0; j < n; j--) y(i) = 1;",
        "for (int j = 0; j <= s; j++) if (x(j)) break;", "for (int64 j = 0; j <= w; j++) y(j) = 1;",
        "for (int j = 0; j < 9 - j; j++) y(i) = 1;"}) {
    EXPECT_EQ(countOf(StmtKind::For, body), 0) << body;
  }
  EXPECT_EQ(countOf(StmtKind::For, "int m = 9; f(m, m);",
                    "func void f(int &a, int &b) { for (int j = 0; j < a; j++) b--; }"),
            0);
}

TEST(Lowering, ABranchIsNeededOnlyAroundAnAccess) {
  EXPECT_EQ(countOf(StmtKind::If, "y(i) = s > 0 && i < 9 ? s : i;"), 0);
  EXPECT_EQ(countOf(StmtKind::If, "y(i) = s > 0 ? x(i) : 0;"), 1);
  EXPECT_EQ(countOf(StmtKind::If, "y(i) = i > 0 && x(i - 1) > 0;"), 1);
}

TEST(Lowering, AFloatLiteralWidensNothing) {
  const Compiled compiled = compile(std::string(kSignature) +
                                    "y(i) = x(i) * 0.3 + sqrt(2.0) + (s > 0 ? 0.1 : pi) * x(i);");
  ir::forEachStmt(compiled.kernels.at(0).body, [](const ir::Stmt& stmt) {
    ir::forEachUse(stmt, [](ir::Expr use) {
      EXPECT_FALSE(ir::anyNode(use, [](ir::Expr node) { return node.type() == DType::Float64; }));
    });
  });
}

TEST(Signature, ADimBroadcastsOnlyUnderOneBareAxis) {
  const std::string head = "kernel k(float32[n] y) << [i in n, j in n, k in 1:n] << (float32[:] x";
  EXPECT_EQ(firstDim(head + "): y(i) = x(i) * x[i];"), DimKind::Broadcast);
  EXPECT_EQ(
      firstDim("func T at<T>(T[m] a, int64 k) { return a(k); }" + head + "): y(i) = at(x, i);"),
      DimKind::Broadcast);
  for (const char* rest :
       {"): y(i) = x(i) * x(j);", "): y(i) = x(i + 0);", "): y(i) = x(k);", " @wrap): y(i) = x(i);",
        "): y(i) = x.size;", ") @static(n): float32 a[n] = {x(0)}; y(i) = x(i);"}) {
    EXPECT_EQ(firstDim(head + rest), DimKind::Any) << rest;
  }
  EXPECT_EQ(firstDim("(float32[n] y = x) << [n] << (float32[:] x): y(i0) += x(i0);"),
            DimKind::Exact);
}

TEST(Signature, AnUnnamedKernelTakesTheStemOfItsFile) {
  const auto nameIn = [](const char* path) {
    return compile("(int32 y) << [] << ():", DType::Bool, path).kernels.at(0).name;
  };
  EXPECT_EQ(nameIn("a.b/blur_rows.ndk"), "blur_rows");
  EXPECT_EQ(nameIn("2d fast-blur.v1.ndk"), "_2d_fast_blur_v1");
  EXPECT_EQ(nameIn("-"), "kernel");
}

}  // namespace
}  // namespace ndk::testing

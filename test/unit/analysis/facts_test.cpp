// What the analysis must be able to find. test/unit/property checks that what it finds is true.
#include <gtest/gtest.h>

#include "compiler/ir/traverse.h"
#include "test/unit/analysis/analysed.h"

namespace ndk::test {
namespace {

using safety::Settlement;

/// The worst settlement among the accesses to `x`, or the name of the first error.
std::string settled(const std::string& shape, const std::string& body) {
  const Analysed subject("(int32[n,m] y) << [i in n, j in m] << (int32[" + shape +
                         "] x, int32[n] at, uint8[n] byte, int64 s, int32 t, int8[k] other):\n" +
                         "int32 r = 0;\n" + body + "\ny(i, j) = r;");
  if (subject.diagnostics.hasErrors()) return subject.diagnostics.all()[0].name;
  int worst = -1;
  ir::forEachStmt(subject.kernel.body, [&](const ir::Stmt& stmt) {
    if (!stmt.isAccess() || subject.kernel[stmt.array].name != "x") return;
    for (const auto& index : subject.facts[stmt.site].indices) {
      const int inKernel = index.safeWhen ? 2 : 3;
      worst = std::max(worst, index.settlement == Settlement::Proved     ? 0
                              : index.settlement == Settlement::AtLaunch ? 1
                                                                         : inKernel);
    }
  });
  return std::array{"proved", "launch", "guard", "kernel"}.at(worst);
}

TEST(Bounds, ProductsAndQuotientsOfSizes) {
  EXPECT_EQ(settled("n*m", "r = x(i * m + j);"), "proved");
  EXPECT_EQ(settled("n*m*k", "for (l in k) r += x((i * m + j) * k + l);"), "proved");
  EXPECT_EQ(settled("n,m", "for (l in n * m) r += x(l / m, l % m);"), "proved");
  EXPECT_EQ(settled("n", "r = x((i + 1) % n) + x((i - 1 + n) % n) + x(mod(i - 5, n));"), "proved");
  EXPECT_EQ(settled("(n+1)/2", "r = x(i / 2) + x(i >> 1);"), "proved");
  EXPECT_EQ(settled("n*n", "r = x(i * i);"), "proved");
  EXPECT_EQ(settled("k", "r = x(i * m + j);"), "launch");
  EXPECT_EQ(settled("n*m", "r = x(i * m + j + 1);"), "out-of-bounds");
  EXPECT_EQ(settled("n", "r = x(i * i + n);"), "out-of-bounds");
}

TEST(Bounds, ClampsMasksAndTypes) {
  EXPECT_EQ(settled("n", "r = x(clamp(at(i), 0, n - 1)) + x(max(i - 1, 0));"), "proved");
  EXPECT_EQ(settled("n*m", "r = x((i > 0 ? i - 1 : 0) * m + min(j + 1, m - 1));"), "proved");
  EXPECT_EQ(settled("n", "r = x(abs(i - 1) % n);"), "proved");
  EXPECT_EQ(settled("256", "r = x(byte(i)) + x(at(i) & 255) + x(uint32(at(i)) >> 24);"), "proved");
  EXPECT_EQ(settled("256", "r = x(byte(i) ^ (at(i) & 15)) + x(popcount(s));"), "proved");
  EXPECT_EQ(settled("k", "r = x(byte(i));"), "guard");
  EXPECT_EQ(settled("k", "r = x(mod(at(i), k));"), "guard");
  EXPECT_EQ(settled("k", "r = x(at(i) % 3);"), "kernel");
  EXPECT_EQ(settled("255", "r = x(byte(i));"), "kernel");
}

TEST(Bounds, ConditionsAndEarlyExits) {
  EXPECT_EQ(settled("n", "if (i != 0) r = x(i - 1);"), "proved");
  EXPECT_EQ(settled("n", "if (i == 0 || i == n - 1) return; r = x(i - 1) + x(i + 1);"), "proved");
  EXPECT_EQ(settled("n", "r = i + 1 < n && x(i + 1) > 0;"), "proved");
  EXPECT_EQ(settled("k", "if (at(i) >= 0 && at(i) < k) r = x(at(i));"), "proved");
  EXPECT_EQ(settled("k", "if (i + s >= 0 && i + s < k) r = x(i + s);"), "proved");
  EXPECT_EQ(settled("k", "for (l in n) { if (l >= k) break; r += x(l); }"), "proved");
  EXPECT_EQ(settled("n", "if (i % 2 == 1) r = x(i - 1);"), "proved");
  EXPECT_EQ(settled("k", "if (i > 0) r = x(i - 1);"), "launch");
  EXPECT_EQ(settled("n", "if (t > 0) r = x(i + 1);"), "launch");
  EXPECT_EQ(settled("k", "if (at(i) > 0) r = x(i);"), "guard");
  EXPECT_EQ(settled("n", "if (at(i) > 0) r = x(i + 1);"), "kernel");
}

TEST(Bounds, RespectsWrapping) {
  EXPECT_EQ(settled("n", "r = x(int32(i));"), "guard");
  EXPECT_EQ(settled("256", "r = x(int8(i));"), "launch");
  EXPECT_EQ(settled("n", "r = x(i + s);"), "launch");
  EXPECT_EQ(settled("n", "for (l in s + i:s + i + 2) r += x(i - 1);"), "guard");
  EXPECT_EQ(settled("k", "if (s >= 0 && s + 1 <= k) r = x(s);"), "launch");
  EXPECT_EQ(settled("k", "int32 a = at(i); if (a >= 0 && a + 1 < k) r = x(a);"), "kernel");
}

TEST(Bounds, CountersOfCStyleLoops) {
  EXPECT_EQ(settled("k", "for (int64 l = 0; l < k; l++) r += x(l);"), "proved");
  EXPECT_EQ(settled("k", "for (int64 l = k - 1; l >= 0; --l) r += x(l);"), "proved");
  EXPECT_EQ(settled("8", "for (int l = 0; l < 8; l += 2) r += x(l + 1);"), "proved");
  EXPECT_EQ(settled("k", "for (int l = 0; l < k; l++) r += x(l);"), "guard");
  EXPECT_EQ(settled("k", "for (int64 l = 0; l < m; l++) r += x(l);"), "launch");
  EXPECT_EQ(settled("k", "for (int l = 0; l <= k; l++) r += x(l);"), "out-of-bounds");
  EXPECT_EQ(settled("k", "int64 l = 0; while (l < k && x(l) < t) l++;"), "proved");
}

TEST(Bounds, BinarySearchIsProved) {
  EXPECT_EQ(settled("k",
                    "int64 lo = 0, hi = k; while (lo < hi) { int64 mid = (lo + hi) / 2;"
                    " if (x(mid) < t) lo = mid + 1; else hi = mid; } r = lo;"),
            "proved");
}

TEST(Bounds, AChangedFloatIsNotTheOneThatWasTested) {
  EXPECT_EQ(settled("k",
                    "float32 f = at(i); for (l in 3) if (int64(f) >= 0 && int64(f) < k)"
                    " { f += 1; r += x(int64(f)); }"),
            "kernel");
}

/// A letter for each axis: Parallel, Thread loop or Launch loop; then the diagnostics, and
/// `contends` if an accumulation does.
std::string roles(const std::string& axes, const std::string& body) {
  const Analysed subject("(int32[n,m] y = 0, int32[n*m] flat = 0, int32[k] v = 0) << [" + axes +
                         "] << (int32[n,m] x, int32[n] at, int64 s, int8[k] other):\n" + body);
  std::string text;
  for (const auto& axis : subject.facts.axes) text += "PRTL"[static_cast<int>(axis.role)];
  for (const Diagnostic& each : subject.diagnostics.all()) text += " " + each.name;
  if (std::ranges::any_of(subject.facts.sites, &safety::SiteFacts::contends)) text += " contends";
  return text;
}

TEST(Axes, FlattenedIndicesAreTakenApart) {
  EXPECT_EQ(roles("i in n, j in m", "flat(i * m + j) = flat(i * m + j) / 2;"), "PP");
  EXPECT_EQ(roles("i in n, j in m", "flat(i * m + j) += 1;"), "PP");
  EXPECT_EQ(roles("i in 1:n, j in m", "flat(i * m + j) = flat((i - 1) * m + j);"), "TP");
  EXPECT_EQ(roles("i in n, j in 1:m", "flat(i * m + j) = flat(i * m + j - 1);"), "PP race");
}

TEST(Axes, OnlyTheStepsThatValuesCrossAreLaunches) {
  EXPECT_EQ(roles("serial t in 1:n, j in m", "y(t, j) = y(t - 1, j);"), "TP");
  EXPECT_EQ(roles("serial t in 1:n, j in 1:m", "y(t, j) = y(t - 1, j - 1);"), "LP");
  EXPECT_EQ(roles("serial t in 1:n, serial l in 3, j in 1:m", "y(t, j) += y(t - 1, j - 1);"),
            "LTP");
  EXPECT_EQ(roles("serial t in n, j in m", "v(0) += x(t, j);"), "TP contends");
  EXPECT_EQ(roles("serial t in n, j in m", "y(t, j) = atomicAdd(v(0), 1);"), "LP");
  EXPECT_EQ(roles("serial t in 1:n, j in m", "v(t) += v(t - 1);"), "LP contends");
  EXPECT_EQ(roles("serial t in 1:n, j in m", "y(t, j) = y(t - 1, at(t));"), "LP");
}

TEST(Axes, AccumulationsMeetOnlyAcrossThreads) {
  EXPECT_EQ(roles("serial t in n, j in m", "v(j) += x(t, j);"), "TP");
  EXPECT_EQ(roles("i in n", "v(8 * i + s) += 1; v(8 * i + s + 1) += 1;"), "P");
  EXPECT_EQ(roles("i in n", "for (l in 4) v(4 * i + l + s) += 1;"), "P");
  EXPECT_EQ(roles("i in n", "if (i == 0) v(0) += 1;"), "P");
  EXPECT_EQ(roles("i in n", "v(i) += 1; v(i + 1) -= 1;"), "P contends");
  EXPECT_EQ(roles("i in n", "v(uint8(i)) += 1;"), "P contends");
  EXPECT_EQ(roles("i in n", "v(i * 4611686018427387904l) += 1;"), "P contends");
}

TEST(Axes, AnIntIndexIsAffine) {
  EXPECT_EQ(roles("i in n", "int a = i; v(a) = v(a) / 2;"), "P");
  EXPECT_EQ(roles("i in 1:n", "int a = i; v(a) = v(a - 1);"), "P race");
  EXPECT_EQ(roles("i in n", "for (int j = 0; j < m; j++) v(j) = x(i, j);"), "P race");
}

TEST(Axes, AHugeFactorWrapsOntoOtherItems) {
  EXPECT_EQ(roles("i in n", "int64 a = i * 4611686018427387904l; v(a) = v(a) / 2;"),
            "P possible-race");
}

TEST(Axes, BlocksOfASymbolicStepAreApart) {
  EXPECT_EQ(roles("i in 0:n:s", "for (l in s) v(i + l) = v(i + l) / 2;"), "P");
}

TEST(Axes, TooManyAccessesGiveAWarningAndStaySafe) {
  std::string body;
  for (int offset = 0; offset < 1100; ++offset) {
    body += "y(t, j + " + std::to_string(offset) + ") += x(t, j) + y(t - 1, j);";
  }
  EXPECT_EQ(roles("serial t in 1:n, j in m - 1100", body), "LP possible-race contends");
}

/// When the fill of `y` is dropped.
std::string dropped(const std::string& shape, const std::string& axes, const std::string& body) {
  const Analysed subject("(int32[" + shape + "] y = 7) << [" + axes +
                         "] << (int32[n,m] x, int8[k] other):\n" + body);
  EXPECT_EQ(subject.messages(), "");
  const ir::Expr when = subject.facts.overwritten[2];
  return !when ? "never" : when.is(1) ? "always" : "sometimes";
}

TEST(Coverage, EveryElementIsStored) {
  EXPECT_EQ(dropped("n*m", "i in n, j in m", "y(i * m + j) = 1;"), "always");
  EXPECT_EQ(dropped("n/k", "i in n/k", "y(i) = 1;"), "always");
  EXPECT_EQ(dropped("2*n", "i in n", "y(2 * i) = 1; y(2 * i + 1) = 2;"), "always");
  EXPECT_EQ(dropped("n", "i in n", "y(n - 1 - i) = 1;"), "always");
  EXPECT_EQ(dropped("n", "i in n", "if (x(i, 0) > 0) y(i) = 1; else y(i) = 2;"), "always");
  EXPECT_EQ(dropped("n", "i in n", "if (x(i, 0) > 0) { y(i) = 1; return; } y(i) = 2;"), "always");
  EXPECT_EQ(dropped("n", "serial t in k, i in n", "y(i) = t;"), "sometimes");
  EXPECT_EQ(dropped("k", "i in n", "y(i) = 1;"), "sometimes");
  EXPECT_EQ(dropped("n", "i in 1:n", "y(i) = 1;"), "never");
  EXPECT_EQ(dropped("n", "i in n", "if (x(i, 0) > 0) y(i) = 1;"), "never");
}

TEST(Coverage, EveryReadFollowsAStore) {
  EXPECT_EQ(dropped("n", "i in n", "y(i) = 0; for (j in m) y(i) += x(i, j);"), "always");
  EXPECT_EQ(dropped("n", "serial i in n", "y(i) = i > 0 ? y(i - 1) * 2 : 1;"), "always");
  EXPECT_EQ(dropped("n,m", "i in n", "for (j in m) y(i, j) = 1; for (j in m) y(i, j) *= 2;"),
            "always");
  EXPECT_EQ(dropped("n", "i in n", "y(i) = y(i) / 2;"), "never");
  EXPECT_EQ(dropped("n", "serial i in n", "y(i) = i + 1 < n ? y(i + 1) : 1;"), "never");
}

}  // namespace
}  // namespace ndk::test

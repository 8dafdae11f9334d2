#include "compiler/syntax/grammar.h"

#include <gtest/gtest.h>

#include <tao/pegtl/contrib/analyze.hpp>

#include "compiler/syntax/parser.h"
#include "compiler/syntax/printer.h"

namespace ndk::syntax {
namespace {

/// The tree of one expression, or the errors.
std::string treeOf(const std::string& expression) {
  const SourceFile source("test.ndk", "<T>() << [] << (): " + expression + ";");
  Diagnostics diagnostics;
  const auto file = parse(source, diagnostics);
  if (!file) return diagnostics.render(source);
  const std::string tree = print(*file);
  const std::size_t start = tree.find("evaluate ") + std::size("evaluate");
  return tree.substr(start, tree.size() - start - 1);
}

TEST(Grammar, HasNoCycleThatConsumesNothing) {
  EXPECT_EQ(tao::pegtl::analyze<grammar::File>(), 0U);
}

TEST(Grammar, OperatorsHaveThePrecedenceOfC) {
  EXPECT_EQ(treeOf("a || b && c | d ^ e & f == g < h << i + j * -k"),
            "(|| a (&& b (| c (^ d (& e (== f (< g (<< h (+ i (* j (- k)))))))))))");
  EXPECT_EQ(treeOf("a * b + c << d < e == f & g ^ h | i && j || k"),
            "(|| (&& (| (^ (& (== (< (<< (+ (* a b) c) d) e) f) g) h) i) j) k)");
}

TEST(Grammar, OnlyAssignmentsAndChoicesGroupFromTheRight) {
  EXPECT_EQ(treeOf("a - b - c"), "(- (- a b) c)");
  EXPECT_EQ(treeOf("a = b <<= c, d"), "(, (= a (<<= b c)) d)");
  EXPECT_EQ(treeOf("a = b ? c, d : e ? f : g"), "(= a (?: b (, c d) (?: e f g)))");
}

TEST(Grammar, OnlyATypeMakesACast) {
  EXPECT_EQ(treeOf("(T)-a"), "(cast T (- a))");
  EXPECT_EQ(treeOf("(t)-a"), "(- t a)");
  EXPECT_EQ(treeOf("(unsigned  int)(a)++"), "(cast unsigned int (post++ a))");
  EXPECT_EQ(treeOf("(float32(a))"), "(call float32 a)");
}

TEST(Grammar, OnlyATypeMakesAngleBrackets) {
  EXPECT_EQ(treeOf("f<T>(a)"), "(call (instantiate f T) a)");
  EXPECT_EQ(treeOf("f<t>(a)"), "(> (< f t) a)");
  EXPECT_EQ(treeOf("a < T(b)"), "(< a (call T b))");
}

TEST(Grammar, TokensAreTheLongestThatFit) {
  EXPECT_EQ(treeOf("a+++b"), "(+ (post++ a) b)");
  EXPECT_EQ(treeOf("0xfe+1e+2"), "(+ 0xfe 1e+2)");
  EXPECT_EQ(treeOf("format(iffy)"), "(call format iffy)");
}

}  // namespace
}  // namespace ndk::syntax

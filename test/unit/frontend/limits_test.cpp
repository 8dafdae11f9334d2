#include <fmt/format.h>
#include <gtest/gtest.h>

#include "test/unit/frontend/compile.h"

namespace ndk::testing {
namespace {

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int k = 0; k < count; ++k) result += text;
  return result;
}

/// `pattern` for each number from 1 to `count`, which is `{0}`; `{1}` is the number before it.
std::string numbered(std::string_view pattern, int count) {
  std::string result;
  for (int k = 1; k <= count; ++k) result += fmt::format(fmt::runtime(pattern), k, k - 1);
  return result;
}

std::string kernelOf(const std::string& body) {
  return "kernel k(int32 y) << [] << (int32[n] x, int32 s): " + body;
}

std::string nest(std::string_view open, std::string_view inside, std::string_view close,
                 int depth) {
  return repeated(open, depth).append(inside) + repeated(close, depth);
}

void expectAccepted(const std::string& source) {
  const Compiled compiled = compile(source);
  EXPECT_EQ(compiled.messages, "") << source.substr(0, 120);
  EXPECT_EQ(compiled.kernels.size(), 1U);
}

void expectRefused(const std::string& source, std::string_view limit) {
  const std::string messages = compile(source).messages;
  EXPECT_TRUE(contains(messages, fmt::format("past the limit of {}", limit)) &&
              contains(messages, "[limit]"))
      << source.substr(0, 120) << "\n"
      << messages;
  EXPECT_LT(messages.size(), 1000U);
}

TEST(Limits, SourceSize) {
  std::string source = kernelOf("y = 1;");
  source.resize(4 << 20, ' ');
  expectAccepted(source);
  expectRefused(source + " ", "4 MiB");
}

TEST(Limits, NestedBrackets) {
  for (const auto& [open, close] : {std::pair{"(", ")"},
                                    {"x(", ")"},
                                    {"x[", "]"},
                                    {"abs(", ")"},
                                    {"(int32)-(", ")"},
                                    {"s ? ", " : x.ndim"}}) {
    expectAccepted(kernelOf("y = " + nest(open, "s", close, 256) + ";"));
    expectRefused(kernelOf("y = " + nest(open, "s", close, 257) + ";"), "256");
    expectRefused(kernelOf("y = " + repeated(open, 100'000)), "256");
  }
  expectRefused("constant int32 c = " + repeated("{", 100'000), "256");
}

TEST(Limits, NestedStatements) {
  for (const auto& [open, close] : {std::pair{"{", "}"},
                                    {"if (x(0)) ", ""},
                                    {"if (x(0)) {", "} else y = 2;"},
                                    {"for (j in n) {", "break; continue; }"},
                                    {"for (int j = 0; j < n; j++) ", ""},
                                    {"do ", " while (x(0));"},
                                    {"switch (s) { case 1: ", "}"}}) {
    expectAccepted(kernelOf(nest(open, "y = 1;", close, 256)));
    expectRefused(kernelOf(nest(open, "y = 1;", close, 257)), "256");
    expectRefused(kernelOf(repeated(open, 50'000)), "256");
  }
}

TEST(Limits, ExpressionDepth) {
  for (const std::string_view step :
       {"x(0) + ", "x(0) && ", "- ", "y = ", "s == 1 ? 2 : ", "s, "}) {
    expectAccepted(kernelOf(repeated(step, 4095) + "s;"));
    expectRefused(kernelOf(repeated(step, 4097) + "s;"), "4096");
    expectRefused(kernelOf(repeated(step, 100'000) + "s;"), "4096");
  }
  expectAccepted(kernelOf("y = " + repeated("s == 1 ? 2 : ", 4000) + "s;"));
  expectRefused(kernelOf("y = " + repeated("x(0) ? x(1) : ", 4000) + "s;"), "256");
  expectRefused(kernelOf("x" + repeated("[0]", 100'000) + ";"), "4096");
  expectRefused(kernelOf("s" + repeated(".real", 100'000) + ";"), "4096");
}

TEST(Limits, LongChainsOfCasesDoNotNest) {
  expectAccepted(kernelOf(numbered("if (s == {0}) y = x({0}); else ", 3000) + ";"));
  expectAccepted(kernelOf("switch (s) {" + numbered("case {0}: y = x({0});", 3000) + "default:;}"));
}

TEST(Limits, Parameters) {
  const auto withInputs = [](int count) {
    return "(int32 y) << [] << (" + numbered("int32 a{0},", count) + "): y = 1;";
  };
  expectAccepted(withInputs(63));
  expectRefused(withInputs(64), "64 parameters");
  expectRefused("func void f(" + numbered("int32 a{0},", 65) + ") {}", "64 parameters");
}

TEST(Limits, LeadingDimsCount) {
  expectAccepted("(int32[..., " + repeated("1,", 14) + "] y) << [...] << ():");
  expectRefused("(int32[..., " + repeated("1,", 15) + "] y) << [...] << ():", "16");
  expectRefused("(int32[...] y) << [..., " + repeated("1,", 15) + "] << ():", "16");
}

TEST(Limits, ArraysOfAbsurdSize) {
  EXPECT_EQ(compile(kernelOf("int8[4294967296, 4294967296] a = {1};")).messages, "");
  expectRefused(kernelOf("int8[" + repeated("1,", 50'000) + "] " + repeated("a,", 50'000)), "16");
  expectRefused("constant int8[4294967296, 4294967296] c = {1};", "2097152 elements");
}

TEST(Limits, InliningThatDoublesAtEachLevel) {
  const std::string kernel = kernelOf("y = f60(s);");
  const std::string funcs = numbered("func int32 f{0}(int32 a) {{ return f{1}(f{1}(a)); }}\n", 60);
  expectRefused("func int32 f0(int32 a) { return a * a + 1; }" + funcs + kernel, "1,000,000");
  expectRefused("func int32 f0(int32 a) { return a; }" + funcs + kernel, "1,000,000");
}

TEST(Limits, ChainsOfCalls) {
  const auto chain = [](const std::string& result, int length) {
    return "func int32 f0(int32 a) { return a; }" +
           numbered("func int32 f{0}(int32 a) {{ return " + result + "; }}\n", length) +
           kernelOf(fmt::format("y = f{}(s);", length));
  };
  expectAccepted(chain("f{1}(a) + 1", 255));
  expectRefused(chain("f{1}(a) + 1", 10'000), "256");
  expectRefused(chain(repeated("a ? 1 : ", 1000) + "f{1}(a)", 20), "4608");
  expectRefused(chain(nest("f0(", "f{1}(a)", ")", 200), 20), "512");
}

TEST(Limits, ManyErrorsGiveAShortReport) {
  for (const std::string& body : {numbered("y = a{0};", 50'000), repeated("y = ;", 50'000),
                                  repeated("y = 01;", 50'000), repeated("$ ", 50'000)}) {
    const std::string messages = compile(kernelOf(body)).messages;
    EXPECT_TRUE(contains(messages, "more not shown"));
    EXPECT_LT(messages.size(), 30'000U);
  }
}

}  // namespace
}  // namespace ndk::testing

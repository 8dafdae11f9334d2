#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "compiler/syntax/scanner.h"
#include "test/unit/frontend/compile.h"

namespace ndk::testing {
namespace {

constexpr const char* kSeeds[] = {
    R"(constant int32 N = 3; constant float32[2, N] w = {{1, 2, 3}, {.5, 1e3, 0x1p2}};
    func T sample<T>(T[m + 1] v @constant(0), float32 t) { if (t < 0) return v(m); return v(int(t)); }
    func void swap(float32 &a, float32 &b) { auto t = a; a = b; b = t; }
    kernel f(float32[n] y = x, uint32 c = 0) << [serial t in 1:s:2, i in n] << (float32[n] x @wrap, int32 s) @block(8):
      float32 a[N] = {1, 2}; swap(a[0], y(i)); y(i) = y(i) + sample(x, w(1, i)) - a.size;
      c = max(c, atomicAdd(&c, 1)); assert(i < n && x(i) > 0); printf("%5d %s %g\n", i, "a", pi);)",
    R"(<T>(T[..., k] o, T total = 1 @scratch) << [..., j in k] << (T[..., :] l, T s) @static(k):
      T[k, 2] a; const T h = (T)s * 2.0; total = min(total, l(..., j)); atomicSub(total, h);
      for (int q = 0; q <= k; q++) { if (q) continue; else a[q][1] += l.shape[q] ? h : -s; }
      o(..., j) = sqrt(h) / s + abs(s) + pow(s, 3) + isnan(h) + conj(s).real + T(1u);
      total *= s; o(..., j) = clamp(mod(s, j), sign(h), floor_div(3, s));)",
    R"((int64[n] y, complex64[n] z, float16[n] h, bool b) << [n] << (uint64[n] u, int8 s, float64 d):
      int k = 0; float32 p, q; sincos(d, &p, &q); p = frexp(q, &k) + modf(d, &q) + ldexp(p, s);
      switch (s) { case 1: int t = 1; case 2: t++; break; default: return; }
      do { k <<= s; if (k > u(i0)) break; } while (k-- || bitcast<int32>(p) ^ ~clz(s));
      for (j in 0:n:s) y(j) = min(y(j), u(j)), b |= !k; z(i0).imag = 1; h(i0) -= 2.0f;
      z(i0) = exp(2.0j * p) / complex64(p, k); atomicCAS(y(0), 'a', k % 3); b = b + 1;)",
};

using Tokens = std::vector<std::string>;

Tokens tokensOf(std::string_view text) {
  Tokens tokens;
  for (auto token = syntax::tokenAt(text, 0); !token.text.empty();) {
    const auto next = syntax::tokenAt(text, token.range.end);
    tokens.emplace_back(text.substr(token.range.begin, next.range.begin - token.range.begin));
    token = next;
  }
  return tokens;
}

bool areAlike(const std::string& a, const std::string& b) {
  return syntax::isWordCharacter(a[0]) == syntax::isWordCharacter(b[0]);
}

/// Most changes swap a word for a word, so that the result gets past the parser.
void mutate(Tokens& tokens, const Tokens& pool, std::mt19937& random) {
  const std::size_t at = random() % tokens.size();
  const Tokens& source = random() % 2 == 0 ? tokens : pool;
  std::string other = source[random() % source.size()];
  switch (random() % 16) {
    case 0: tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(at)); break;
    case 1: tokens[at] += other; break;
    case 2: tokens[at][0] = static_cast<char>(random()); break;
    case 3: tokens.resize(at + 1); break;
    default:
      if (areAlike(tokens[at], other)) tokens[at] = std::move(other);
  }
  if (tokens.empty()) tokens.emplace_back(" ");
}

TEST(Mutation, TheSeedsAreValid) {
  for (const char* seed : kSeeds) EXPECT_EQ(compile(seed).messages, "");
}

// NDK_MUTATIONS asks for a longer run.
TEST(Mutation, EverySourceGivesValidIrOrAnError) {
  Tokens pool = tokensOf("0 9223372036854775807 void auto bfloat16 uint8 true inf n ...");
  for (const char* seed : kSeeds) std::ranges::copy(tokensOf(seed), std::back_inserter(pool));
  const char* wanted = std::getenv("NDK_MUTATIONS");
  const int runs = wanted != nullptr ? std::atoi(wanted) : 10'000;
  std::mt19937 random(1);
  int accepted = 0;
  for (int run = 0; run < runs; ++run) {
    Tokens tokens = tokensOf(kSeeds[random() % std::size(kSeeds)]);
    for (auto changes = 1 + random() % 4; changes > 0; --changes) mutate(tokens, pool, random);
    std::string text;
    for (const std::string& token : tokens) text += token;
    const auto generic = static_cast<DType>(random() % (static_cast<int>(DType::Complex128) + 1));
    Compiled compiled;
    ASSERT_NO_THROW(compiled = compile(text, generic)) << nameOf(generic) << "\n" << text;
    const bool isLibrary = compiled.program && compiled.program->kernels.empty();
    ASSERT_TRUE(!compiled.kernels.empty() || isLibrary || contains(compiled.messages, "error:"))
        << text;
    accepted += compiled.kernels.empty() ? 0 : 1;
  }
  EXPECT_GT(accepted, runs / 20);
}

}  // namespace
}  // namespace ndk::testing

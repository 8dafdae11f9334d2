#include "compiler/sema/random.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/floats.h"

namespace ndk::sema {
namespace {

using ir::Op;
using Words = std::array<Expr, 4>;

constexpr int kRounds = 10;
constexpr std::int64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
constexpr std::int64_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};

/// These keep apart the streams that the functions make of one seed, in `float32` and `float64`.
constexpr std::int64_t kUniformSalts[] = {0x082EFA98EC4E6C89, 0x243F6A8885A308D3};
constexpr std::int64_t kNormalSalts[] = {0x3F84D5B5B5470917, 0x13198A2E03707344};
constexpr std::int64_t kIntegerSalt = 0x452821E638D01377;

Expr shifted(Op op, Expr x, int count) {
  return binary(op, x, x.context().integer(count, x.type()));
}
Expr widened(Expr word) { return convert(word, Type::UInt64); }
Expr lowWord(Expr x) { return convert(x, Type::UInt32); }
Expr highWord(Expr x) { return lowWord(shifted(Op::Shr, x, 32)); }
Expr joined(Expr high, Expr low) { return shifted(Op::Shl, widened(high), 32) | widened(low); }

Words wordsOf(const Draw& draw, std::int64_t salt) {
  const Expr key = draw.seed ^ salt;
  return philox({lowWord(draw.a), highWord(draw.a), draw.b, draw.c}, {lowWord(key), highWord(key)});
}

/// The first `bits` bits of `high` and `low`, as a fraction. Signed integers convert fastest.
Expr fraction(Expr high, Expr low, int bits, Type type) {
  const auto part = [&](Expr word, int count, int exponent) {
    const Expr value = convert(convert(shifted(Op::Shr, word, 32 - count), Type::Int32), type);
    return value * like(value, std::ldexp(1.0, -exponent));
  };
  if (bits < 32) return part(high, bits, bits);
  return part(high, 31, 31) +
         part(shifted(Op::Shl, high, 31) | shifted(Op::Shr, low, 1), bits - 31, bits);
}

/// Four neighbours along `a` share a counter, so a thread that has them all runs Philox once.
std::pair<Expr, Expr> pairOfWords(const Draw& draw, std::int64_t salt) {
  const Words words = wordsOf({draw.seed, shifted(Op::Shr, draw.a, 2), draw.b, draw.c}, salt);
  const Expr isSecond = ne(draw.a & 2, 0);
  return {select(isSecond, words[2], words[0]), select(isSecond, words[3], words[1])};
}

/// The method of Box and Muller. `below` is a fraction of so many bits, and `angle` in half turns.
Expr boxMuller(Expr below, int bits, Expr angle) {
  using enum ir::MathFunction;
  const Expr radius = call(Sqrt, -2 * call(Log, below + like(below, std::ldexp(1.0, -bits))));
  return radius * call(Cospi, angle);
}

/// The upper 64 bits of a product of two `uint64`.
Expr upperProduct(Expr a, Expr b) {
  const Expr a0 = widened(lowWord(a)), a1 = widened(highWord(a));
  const Expr b0 = widened(lowWord(b)), b1 = widened(highWord(b));
  const Expr middle = a1 * b0 + widened(highWord(a0 * b0));
  return a1 * b1 + widened(highWord(middle)) +
         widened(highWord(a0 * b1 + widened(lowWord(middle))));
}

}  // namespace

// Each word is the lower half of a `uint64`, since a CPU's vectors multiply such halves in place.
Words philox(Words counter, std::array<Expr, 2> key) {
  constexpr std::int64_t kLowerHalf = 0xFFFFFFFF;
  std::ranges::transform(counter, counter.begin(), widened);
  for (int round = 0; round < kRounds; ++round) {
    const Expr first = (counter[0] & kLowerHalf) * kMultipliers[0];
    const Expr second = (counter[2] & kLowerHalf) * kMultipliers[1];
    const auto mixed = [&](Expr product, Expr word, int k) {
      return shifted(Op::Shr, product, 32) ^ (word ^ widened(key[k] + round * kKeySteps[k]));
    };
    counter = {mixed(second, counter[1], 0), second, mixed(first, counter[3], 1), first};
  }
  std::ranges::transform(counter, counter.begin(), lowWord);
  return counter;
}

Expr uniform(const Draw& draw, Type type) {
  if (type == Type::Float64) {
    const Words words = wordsOf(draw, kUniformSalts[1]);
    return fraction(words[0], words[1], 53, type);
  }
  const auto [even, odd] = pairOfWords(draw, kUniformSalts[0]);
  return fraction(select(ne(draw.a & 1, 0), odd, even), {}, 24, type);
}

Expr normal(const Draw& draw, Type type) {
  if (type == Type::Float64) {
    const Words words = wordsOf(draw, kNormalSalts[1]);
    return boxMuller(fraction(words[0], words[1], 53, type), 53,
                     2 * fraction(words[2], words[3], 53, type));
  }
  // The radius takes more bits than a `float32` has, for the tails. An odd index gets the sine.
  const auto [first, second] = pairOfWords(draw, kNormalSalts[0]);
  const Expr angle = 2 * fraction(second, {}, 24, type);
  return boxMuller(fraction(first, {}, 31, type), 31,
                   select(ne(draw.a & 1, 0), angle - like(angle, 0.5), angle));
}

// All 128 bits are read as a fraction, so that no value is noticeably likelier than another.
Expr randomBelow(const Draw& draw, Expr high) {
  const Words words = wordsOf(draw, kIntegerSalt);
  const Expr count = convert(max(high, 0), Type::UInt64), upper = joined(words[0], words[1]);
  const Expr rest = upper * count + upperProduct(joined(words[2], words[3]), count);
  const Expr value = upperProduct(upper, count) + convert(lt(rest, upper * count), Type::UInt64);
  // The bounds change nothing, but let an index be proved in range.
  return min(max(convert(value, Type::Int64), 0), max(high, 1) - 1);
}

}  // namespace ndk::sema

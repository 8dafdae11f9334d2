#include "compiler/sema/integer_powers.h"

#include "compiler/ir/floats.h"

namespace ndk::sema {
namespace {

/// With a larger exponent, only powers of -1, 0 and 1 are anywhere near the range of an integer.
constexpr int kExponentBits = 7;

/// By squaring and multiplying. A large exponent is cut down to one of the same parity.
Expr wrappingPower(Expr base, Expr exponent) {
  constexpr std::int64_t kLimit = 1 << kExponentBits;
  const Expr small = select(lt(exponent, kLimit), exponent, (exponent & 1) + (kLimit - 2));
  Expr power = base.context().integer(1, base.type());
  for (int bit = 0; bit < kExponentBits; ++bit, base = base * base)
    power = select(ne(small & (1 << bit), 0), power * base, power);
  return power;
}

Value withExactBits(Value value) {
  if (value.exact || !isIntegral(value.type())) return value;
  value.exact = ir::convert(value.expr, Type::UInt64);
  value.isWhole = value.expr.context().boolean(true);
  return value;
}

}  // namespace

Value withExactPower(Value power, Value base, Value exponent) {
  base = withExactBits(base);
  if (!base.exact || !isIntegral(exponent.type())) return power;
  power.exact = wrappingPower(base.exact, ir::convert(exponent.expr, Type::UInt64));
  power.isWhole = isSigned(exponent.type()) ? base.isWhole & le(0, exponent.expr) : base.isWhole;
  return power;
}

std::optional<std::pair<Value, Value>> exactPair(Value a, Value b) {
  if (!a.exact && !b.exact) return std::nullopt;
  const std::pair pair(withExactBits(a), withExactBits(b));
  return pair.first.exact && pair.second.exact ? std::optional(pair) : std::nullopt;
}

Expr exactInteger(Value value, Type type) {
  if (sizeOf(type) < 8) {
    const Expr wide = max(exactInteger(value, Type::Int64), static_cast<std::int64_t>(minOf(type)));
    return ir::convert(min(wide, static_cast<std::int64_t>(maxOf(type))), type);
  }
  const Expr wrapped = ir::convert(value.exact, type);
  // But for rounding, this is 0 or, if the true value is out of range, a multiple of 2^64.
  const Expr excess = value.expr - ir::convert(wrapped, Type::Float64);
  const Expr clamped = select(lt(magnitude(excess), like(excess, 0x1p62)), wrapped,
                              ir::convert(excess + excess, type));
  return select(value.isWhole, clamped, ir::convert(value.expr, type));
}

}  // namespace ndk::sema

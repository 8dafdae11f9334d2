#include "compiler/sema/real_math.h"

#include <numbers>

#include "compiler/ir/floats.h"

// These are differentiated as they are written, so a special case must keep the general slope.
namespace ndk::sema {
namespace {

using enum ir::MathFunction;

/// `exp(-abs(x))`, which cannot overflow.
Expr decay(Expr x) { return call(Exp, select(lt(x, 0), x, -x)); }

Expr bitsOfFloat(Expr x) {
  const int size = sizeOf(x.type());
  return bitcast(x, size == 2 ? Type::Int16 : size == 4 ? Type::Int32 : Type::Int64);
}

}  // namespace

Expr sigmoid(Expr x) { return select(lt(x, 0), decay(x), like(x, 1)) / (1 + decay(x)); }

Expr softplus(Expr x) { return select(lt(x, 0), like(x, 0), x) + call(Log1p, decay(x)); }

Expr saturate(Expr x) { return call(Fmin, call(Fmax, x, like(x, 0)), like(x, 1)); }

Expr sinc(Expr x) {
  const Expr angle = x * like(x, std::numbers::pi), square = angle * angle;
  const Expr series =
      1 - square * (like(x, 1. / 6) - square * (like(x, 1. / 120) - square * like(x, 1. / 5040)));
  const Expr isSmall = lt(magnitude(x), like(x, 0.01));
  return select(isSmall, series, call(Sinpi, x) / select(isSmall, like(x, 1), angle));
}

Expr normcdfinv(Expr p) { return 0 - like(p, std::numbers::sqrt2) * call(Erfcinv, p + p); }

// Modulo twice the divisor, a tie shows whether the quotient is even.
Expr remainderOf(Expr x, Expr y) {
  const Expr size = magnitude(y), rest = call(Fmod, x * sideOf(x), size + size);
  const Expr less = rest - size;
  return sideOf(x) *
         select(lt(size, rest + rest), select(lt(less + less, size), less, less - size), rest);
}

Expr signBitOf(Expr x) { return lt(bitsOfFloat(x), 0); }

Expr nextAfter(Expr x, Expr toward) {
  const Type type = x.type(), wide = computeTypeOf(type);
  const Expr from = convert(x, wide), to = convert(toward, wide);
  const Expr size = bitsOfFloat(x) & static_cast<std::int64_t>(maxOf(bitsOfFloat(x).type()));
  const Expr side = sideOf(select(eq(from, 0), to, from));
  const Expr next = bitcast(select(lt(from * side, to * side), size + 1, size - 1), type);
  const Expr same = select(eq(from, to), to, from + to);
  return convert(select(lt(from, to) | lt(to, from), convert(next, wide) * side, same), type);
}

}  // namespace ndk::sema

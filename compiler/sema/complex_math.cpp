#include "compiler/sema/complex_math.h"

#include <cstdlib>
#include <numbers>

#include "compiler/ir/floats.h"

// These are differentiated as they are written, so a special case must keep the general slope.
namespace ndk::sema {
namespace {

using enum ir::MathFunction;

bool isSingle(Expr part) { return part.type() == Type::Float32; }

Expr largerPart(Expr z) { return call(Fmax, magnitude(realOf(z)), magnitude(imagOf(z))); }

Expr scaled(Expr z, Expr factor) { return complexOf(realOf(z) * factor, imagOf(z) * factor); }

/// `ifHuge` where adding the parts of `z` could overflow, `ifTiny` where arithmetic on them could
/// lose bits to underflow, and otherwise `usual`.
Expr bySize(Expr z, double ifHuge, double ifTiny, double usual = 1) {
  const Expr size = largerPart(z);
  const Expr isHuge = lt(like(size, isSingle(size) ? 0x1p125 : 0x1p1021), size);
  const Expr isTiny = lt(size, like(size, isSingle(size) ? 0x1p-100 : 0x1p-960));
  return select(isHuge, like(size, ifHuge), select(isTiny, like(size, ifTiny), like(size, usual)));
}

/// A power of four that takes `z` away from both ends of its range.
Expr safeScale(Expr z) { return bySize(z, 0x1p-2, 0x1p60); }

/// True only if `x` is 0 or NaN, as is the real part of an imaginary literal times real numbers.
bool isMultipleOfZero(Expr x, int depth = 8) {
  if (x == like(x, 0.0) || x == like(x, -0.0)) return true;
  const auto isOperand = [&](std::size_t k) {
    return depth > 0 && isMultipleOfZero(x[k], depth - 1);
  };
  if (x.op() == ir::Op::Mul) return isOperand(0) || isOperand(1);
  return (x.op() == ir::Op::Div || x.op() == ir::Op::Neg) && isOperand(0);
}

/// `product`, unless its factor `angle` is 0 and another is infinite: then `zero`.
Expr orZero(Expr product, Expr angle, Expr zero) {
  return select(eq(angle, 0) & ne(product, product), zero, product);
}

/// `cosh(b)` and `sinh(b)`, each divided by `rest`. They may overflow where their products with a
/// sine do not.
struct Hyperbolic {
  Expr cosh;
  Expr sinh;
  Expr rest;
};

Hyperbolic hyperbolicOf(Expr b) {
  const Expr isLarge = lt(like(b, isSingle(b) ? 88 : 709), magnitude(b));
  const Expr part = select(isLarge, b * like(b, 0.5), b), cosh = call(Cosh, part);
  return {cosh, call(Sinh, part), select(isLarge, cosh + cosh, like(b, 1))};
}

/// `i * conj(z)`. Between two of these, an odd function becomes its hyperbolic twin, or back.
Expr swapped(Expr z) { return complexOf(imagOf(z), realOf(z)); }

Expr rootOf(Expr real, Expr imag) { return complexSqrt(complexOf(real, imag)); }

}  // namespace

// Smith's method: dividing through by the larger part of `w` avoids its square.
Expr complexDivide(Expr z, Expr w) {
  const Expr x = scaled(z, safeScale(z)), y = scaled(w, safeScale(w));
  const Expr a = realOf(x), b = imagOf(x), c = realOf(y), d = imagOf(y);
  const Expr isSteep = lt(magnitude(c), magnitude(d));
  const Expr major = select(isSteep, d, c), minor = select(isSteep, c, d);
  const Expr first = select(isSteep, b, a), second = select(isSteep, a, b);
  const Expr ratio = minor / select(eq(major, 0), like(major, 1), major);
  const Expr divisor = major + minor * ratio;
  const Expr imag = select(isSteep, first * ratio - second, second - first * ratio);
  const Expr undo = safeScale(w) * bySize(z, 0x1p2, 0x1p-60);
  return scaled(complexOf((first + second * ratio) / divisor, imag / divisor), undo);
}

Expr complexAbs(Expr z) { return call(Hypot, realOf(z), imagOf(z)); }

Expr complexAngle(Expr z) { return call(Atan2, imagOf(z), realOf(z)); }

Expr complexExp(Expr z) {
  const Expr a = realOf(z), b = imagOf(z);
  if (isMultipleOfZero(a)) {
    const Expr modulus = a + like(a, 1);
    return complexOf(modulus * call(Cos, b), orZero(modulus * call(Sin, b), b, b));
  }
  // A large modulus is applied in two halves, since its product with a cosine may be finite.
  const Expr isLarge = lt(like(a, isSingle(a) ? 88 : 709), a);
  const Expr modulus = call(Exp, select(isLarge, a * like(a, 0.5), a));
  const Expr rest = select(isLarge, modulus, like(a, 1));
  return complexOf(modulus * call(Cos, b) * rest, orZero(modulus * call(Sin, b) * rest, b, b));
}

Expr complexLog(Expr z) {
  // The parts keep their signs: by way of `abs`, a square would have no curvature at 0.
  const Expr isSteep = lt(magnitude(realOf(z)), magnitude(imagOf(z)));
  const Expr major = select(isSteep, imagOf(z), realOf(z));
  const Expr minor = select(isSteep, realOf(z), imagOf(z));
  const Expr far = call(Log, complexAbs(scaled(z, safeScale(z)))) +
                   bySize(z, 2 * std::numbers::ln2, -60 * std::numbers::ln2, 0);
  // Near the unit circle the logarithm is small, and rounding the modulus would swamp it.
  const Expr excess = call(Fma, minor, minor, call(Fma, major, major, like(major, -1)));
  const Expr isNear = lt(magnitude(excess), like(major, 0.5));
  return complexOf(select(isNear, call(Log1p, excess) * like(major, 0.5), far), complexAngle(z));
}

Expr complexSqrt(Expr z) {
  const Expr a = realOf(z), b = imagOf(z);
  const Expr w = scaled(z, safeScale(z));
  const Expr undo = bySize(z, 0x1p1, 0x1p-30);
  const Expr isLeft = lt(a, 0), side = sideOf(b);
  const Expr real = select(isLeft, -realOf(w), realOf(w));
  const Expr major = call(Sqrt, (real + complexAbs(w)) * like(a, 0.5)) * undo;
  const Expr minor = b / select(eq(major, 0), like(major, 1), major + major);
  const Expr root =
      complexOf(select(isLeft, minor * side, major), select(isLeft, major * side, minor));
  return select(isInfinite(b), complexOf(infinityLike(b), b), root);
}

Expr complexSin(Expr z) {
  const Expr a = realOf(z), b = imagOf(z);
  const auto [cosh, sinh, rest] = hyperbolicOf(b);
  return complexOf(orZero(call(Sin, a) * cosh * rest, a, a), call(Cos, a) * sinh * rest);
}

Expr complexCos(Expr z) {
  const Expr a = realOf(z), b = imagOf(z);
  const auto [cosh, sinh, rest] = hyperbolicOf(b);
  return complexOf(call(Cos, a) * cosh * rest,
                   -orZero(call(Sin, a) * sinh * rest, a, a * sideOf(b)));
}

Expr complexSinh(Expr z) { return swapped(complexSin(swapped(z))); }
Expr complexCosh(Expr z) { return complexCos(complexOf(-imagOf(z), realOf(z))); }
Expr complexTan(Expr z) { return swapped(complexTanh(swapped(z))); }
Expr complexAsinh(Expr z) { return swapped(complexAsin(swapped(z))); }
Expr complexAtan(Expr z) { return swapped(complexAtanh(swapped(z))); }

Expr complexLog2(Expr z) { return scaled(complexLog(z), like(realOf(z), std::numbers::log2e)); }
Expr complexLog10(Expr z) { return scaled(complexLog(z), like(realOf(z), std::numbers::log10e)); }

// This and the inverse functions follow Kahan, "Branch cuts for complex elementary functions".
Expr complexTanh(Expr z) {
  const Expr a = realOf(z), tangent = call(Tan, imagOf(z)), growth = 1 + tangent * tangent;
  const Expr isFar = lt(like(a, isSingle(a) ? 10 : 22), magnitude(a));
  const Expr sinh = call(Sinh, select(isFar, like(a, 0), a)), divisor = 1 + growth * sinh * sinh;
  const Expr real = growth * call(Sqrt, 1 + sinh * sinh) * sinh / divisor;
  return select(isFar, complexOf(sideOf(a), 4 * tangent / growth * call(Exp, -2 * magnitude(a))),
                complexOf(real, tangent / divisor));
}

Expr complexAsin(Expr z) {
  const Expr a = realOf(z), b = imagOf(z), p = rootOf(1 - a, -b), q = rootOf(1 + a, b);
  return complexOf(call(Atan2, a, realOf(p) * realOf(q) - imagOf(p) * imagOf(q)),
                   call(Asinh, realOf(p) * imagOf(q) - imagOf(p) * realOf(q)));
}

Expr complexAcos(Expr z) {
  const Expr a = realOf(z), b = imagOf(z), p = rootOf(1 - a, -b), q = rootOf(1 + a, b);
  return complexOf(2 * call(Atan2, realOf(p), realOf(q)),
                   call(Asinh, realOf(q) * imagOf(p) - imagOf(q) * realOf(p)));
}

Expr complexAcosh(Expr z) {
  const Expr a = realOf(z), b = imagOf(z), p = rootOf(a - 1, b), q = rootOf(a + 1, b);
  return complexOf(call(Asinh, realOf(p) * realOf(q) + imagOf(p) * imagOf(q)),
                   2 * call(Atan2, imagOf(p), realOf(q)));
}

Expr complexAtanh(Expr z) {
  const Expr side = sideOf(realOf(z)), a = realOf(z) * side, b = imagOf(z);
  const Expr distance = call(Hypot, 1 - a, b);
  // The square of a distance could overflow or underflow, at either end.
  const Expr twice =
      select(lt(distance, like(a, 0x1p-20)), call(Log, call(Hypot, 1 + a, b)) - call(Log, distance),
             like(a, 0.5) * call(Log1p, a / distance * 4 / distance));
  const Expr scale = select(lt(like(a, 0x1p60), distance), 1 / distance, like(a, 1));
  const Expr angle = call(Atan2, b * scale * 2 * scale,
                          (1 - a) * scale * ((1 + a) * scale) - b * scale * (b * scale));
  return scaled(complexOf(twice * side, angle), like(a, 0.5));
}

Expr complexPow(Expr z, Expr w) {
  ir::Context& context = z.context();
  const Expr zero = context.integer(0, z.type());
  // All three are 0, but the first two have the derivatives of the power.
  const Expr atZero = select(eq(w, context.integer(1, z.type())), z,
                             select(eq(w, context.integer(2, z.type())), z * z, zero)) +
                      zero;
  const Expr general =
      select(eq(z, zero) & lt(0, realOf(w)), atZero, complexExp(w * complexLog(z)));
  const Expr one = context.integer(1, z.type());
  return select(eq(w, zero), select(eq(general, one), general + zero, one), general);
}

Expr complexPow(Expr z, int exponent) {
  const Expr one = z.context().integer(1, z.type());
  if (exponent < 0) z = complexDivide(one, z);
  Expr power;
  for (int rest = std::abs(exponent); rest != 0; rest /= 2, z = z * z) {
    if (rest % 2 == 1) power = power ? power * z : z;
  }
  return power ? power : one;
}

}  // namespace ndk::sema

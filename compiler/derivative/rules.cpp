#include "compiler/derivative/rules.h"

#include <numbers>

#include "compiler/ir/floats.h"

namespace ndk::derivative {
namespace {

using namespace ir;
using enum MathFunction;

Expr times(Expr tangent, Expr factor) { return tangent ? tangent * factor : tangent; }
Expr over(Expr tangent, Expr divisor) { return tangent ? tangent / divisor : tangent; }
Expr differenceOf(Expr a, Expr b) { return !b ? a : a ? a - b : -b; }
Expr orZero(Expr tangent, Expr other) {
  return tangent ? tangent : other.context().integer(0, other.type());
}
Expr choiceOf(Expr condition, Expr a, Expr b) {
  return a || b ? select(condition, orZero(a, b), orZero(b, a)) : Expr();
}
Expr signOf(Expr x) { return select(lt(0, x), like(x, 1), select(lt(x, 0), like(x, -1), x - x)); }
Expr nonZero(Expr x) { return select(eq(x, 0), like(x, 1), x); }

/// The slope of `digamma`: by reflection, ten steps of its recurrence, and Stirling's series.
Expr trigamma(Expr x) {
  constexpr int kSteps = 10;
  constexpr double kSeries[] = {7. / 6, -691. / 2730, 5. / 66, -1. / 30, 1. / 42, -1. / 30, 1. / 6};
  const Expr isReflected = lt(x, 0), start = select(isReflected, 1 - x, x);
  const Expr inverse = 1 / (start + kSteps);
  Expr sum = like(x, 0);
  for (const double coefficient : kSeries) sum = (sum + like(x, coefficient)) * inverse * inverse;
  sum = (sum + inverse * like(x, 0.5) + 1) * inverse;
  for (int step = kSteps - 1; step >= 0; --step) sum = sum + 1 / ((start + step) * (start + step));
  const Expr ratio = like(x, std::numbers::pi) / call(Sinpi, select(isReflected, x, like(x, 0.5)));
  return select(isReflected, ratio * ratio - sum, sum);
}

/// `y / x`, where `y` starts from 0 as `x / 2 + cubic * x^3` does.
Expr overArgument(Expr y, Expr x, double cubic) {
  return select(eq(x, 0), like(x, 0.5) + like(x, cubic) * x * x, y / nonZero(x));
}

/// The slope of `i0e` or `i1e`. Far out its terms cancel, so a series for `I1 / I0 - 1` takes over.
Expr slopeOfScaledBessel(MathFunction function, Expr x, Expr y) {
  constexpr double kSeries[] = {103. / 32, 1073. / 1024, 13. / 32, 25. / 128,
                                1. / 8,    1. / 8,       1. / 2};
  const Expr size = magnitude(x), isFar = lt(x.type() == Type::Float32 ? 16 : 128, size);
  const Expr inverse = 1 / select(isFar, size, like(x, 1));
  Expr excess = like(x, 0);
  for (const double coefficient : kSeries) excess = (excess - like(x, coefficient)) * inverse;
  if (function == I0e) return select(isFar, signOf(x) * y * excess, call(I1e, x) - signOf(x) * y);
  const Expr other = call(I0e, x);
  return select(isFar, -other * (excess + (1 + excess) * inverse),
                other - signOf(x) * y - overArgument(y, x, 0));
}

/// Far out the two terms of `2 x y - 2 / sqrt(pi)` cancel, so a series takes over.
Expr slopeOfErfcx(Expr x, Expr y) {
  const Expr isFar = lt(x.type() == Type::Float32 ? 10 : 100, x);
  const Expr far = select(isFar, x, like(x, 1)), u = like(x, 0.5) / (far * far);
  const Expr series = -u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)));
  const Expr factor = like(x, 2 * std::numbers::inv_sqrtpi);
  return select(isFar, factor * series, 2 * x * y - factor);
}

Expr slopeOfSpecial(Expr y) {
  using std::numbers::inv_sqrtpi, std::numbers::pi;
  const Expr x = y[0];
  switch (y.function()) {
    case J0: return -call(J1, x);
    case J1: return call(J0, x) - overArgument(y, x, -1. / 16);
    case Y0: return -call(Y1, x);
    case Y1: return call(Y0, x) - y / x;
    case Erfinv: return like(x, 0.5 / inv_sqrtpi) * call(Exp, y * y);
    case Erfcinv: return like(x, -0.5 / inv_sqrtpi) * call(Exp, y * y);
    case Erfcx: return slopeOfErfcx(x, y);
    case Normcdf:
      return like(x, inv_sqrtpi / std::numbers::sqrt2) * call(Exp, like(x, -0.5) * x * x);
    case Sinpi: return like(x, pi) * call(Cospi, x);
    case Cospi: return like(x, -pi) * call(Sinpi, x);
    case Digamma: return trigamma(x);
    case I0e: return slopeOfScaledBessel(I0e, x, y);
    case I1e: return slopeOfScaledBessel(I1e, x, y);
    case K0: return -call(K1, x);
    default: return -call(K0, x) - y / x;
  }
}

Expr tangentOfUnary(Expr y, Expr dx) {
  const Expr x = y[0];
  if (y.function() >= J0 && y.function() <= K1) return dx * slopeOfSpecial(y);
  const auto gaussian = [&] { return like(x, 2 * std::numbers::inv_sqrtpi) * call(Exp, -x * x); };
  switch (y.function()) {
    case Abs: return dx * signOf(x);
    case Sqrt: return dx / (y + y);
    case Rsqrt: return dx * (like(x, -0.5) * y * y * y);
    case Cbrt: return dx / (3 * y * y);
    case Exp: return dx * y;
    case Exp2: return dx * (y * like(x, std::numbers::ln2));
    case Exp10: return dx * (y * like(x, std::numbers::ln10));
    case Expm1: return dx * call(Exp, x);
    case Log: return dx / x;
    case Log2: return dx / (x * like(x, std::numbers::ln2));
    case Log10: return dx / (x * like(x, std::numbers::ln10));
    case Log1p: return dx / (x + 1);
    case Sin: return dx * call(Cos, x);
    case Cos: return dx * -call(Sin, x);
    case Tan: return dx * (y * y + 1);
    case Asin: return dx * call(Rsqrt, (1 - x) * (1 + x));
    case Acos: return dx * -call(Rsqrt, (1 - x) * (1 + x));
    case Atan: return dx / (x * x + 1);
    case Sinh: return dx * call(Cosh, x);
    case Cosh: return dx * call(Sinh, x);
    case Tanh: return dx * ((1 - y) * (1 + y));
    case Asinh: return dx / call(Hypot, x, like(x, 1));
    case Acosh: return dx * (call(Rsqrt, x - 1) * call(Rsqrt, x + 1));
    case Atanh: return dx / ((1 - x) * (1 + x));
    case Erf: return dx * gaussian();
    case Erfc: return dx * -gaussian();
    case Tgamma: return dx * (y * call(Digamma, x));
    case Lgamma: return dx * call(Digamma, x);
    case FrexpFraction: return dx * call(Ldexp, like(x, 1), -call(FrexpExponent, x));
    default: return {};
  }
}

Expr tangentOfPower(Expr y, Expr da, Expr db) {
  const Expr a = y[0], b = y[1];
  // At a base of 0, the power is flat in an exponent that is not negative, and for an exponent of
  // 0.
  const Expr base = select(eq(a, 0) & eq(b, 0), like(a, 1), a);
  return sumOf(times(da, b * call(Pow, base, b - 1)),
               times(db, y * call(Log, select(eq(a, 0) & le(0, b), like(a, 1), a))));
}

Expr tangentOfBinary(Expr y, Expr da, Expr db) {
  const Expr a = y[0], b = y[1];
  switch (y.function()) {
    case Fmin: return choiceOf(lt(b, a) | (ne(a, a) & eq(b, b)), db, da);
    case Fmax: return choiceOf(lt(a, b) | (ne(a, a) & eq(b, b)), db, da);
    case Pow: return tangentOfPower(y, da, db);
    case Hypot: return sumOf(times(da, a / nonZero(y)), times(db, b / nonZero(y)));
    case Atan2: {
      const Expr radius = nonZero(call(Hypot, a, b));
      return over(differenceOf(times(da, b / radius), times(db, a / radius)), radius);
    }
    case Fmod: return differenceOf(da, times(db, call(Rint, (a - y) / b)));
    case Copysign: return times(da, signOf(a) * call(Copysign, like(a, 1), b));
    case Ldexp: return times(da, call(Ldexp, like(a, 1), b));
    default: return sumOf(times(da, b), times(db, a));
  }
}

Expr tangentOfMath(Expr y, std::span<const Expr> d) {
  if (d.size() == 1) return d[0] ? tangentOfUnary(y, d[0]) : Expr();
  return sumOf(d.size() == 3 ? d[2] : Expr(), tangentOfBinary(y, d[0], d[1]));
}

}  // namespace

Expr sumOf(Expr a, Expr b) { return a && b ? a + b : a ? a : b; }

Expr tangentOf(Expr node, std::span<const Expr> tangents) {
  const Expr da = tangents[0], db = tangents.size() > 1 ? tangents[1] : Expr();
  switch (node.op()) {
    case Op::Neg:
    case Op::Real:
    case Op::Imag: return da ? unary(node.op(), da) : da;
    case Op::Add: return sumOf(da, db);
    case Op::Sub: return differenceOf(da, db);
    case Op::Mul:
      return node[0] == node[1] ? times(da, node[0] + node[0])
                                : sumOf(times(da, node[1]), times(db, node[0]));
    case Op::Div: return over(differenceOf(da, times(db, node)), node[1]);
    case Op::Min: return choiceOf(lt(node[1], node[0]), db, da);
    case Op::Max: return choiceOf(lt(node[0], node[1]), db, da);
    case Op::Select: return choiceOf(node[0], db, tangents[2]);
    case Op::Convert: return da ? convert(da, computeTypeOf(node.type())) : da;
    case Op::Complex:
      return da || db ? binary(Op::Complex, orZero(da, db), orZero(db, da)) : Expr();
    case Op::Math: return tangentOfMath(node, tangents);
    default: return {};
  }
}

}  // namespace ndk::derivative

#include "compiler/derivative/rules.h"

#include <array>
#include <numbers>

namespace ndk::derivative {
namespace {

using namespace ir;
using enum MathFunction;

template <class... Exprs>
Expr call(MathFunction function, Exprs... operands) {
  return math(function, std::array{operands...});
}

Expr like(Expr model, double value) { return model.context().real(value, model.type()); }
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

/// By reflection, ten steps of its recurrence, and Stirling's series.
Expr digamma(Expr x) {
  constexpr int kSteps = 10;
  constexpr double kSeries[] = {1. / 12,  -691. / 32760, 1. / 132, -1. / 240,
                                1. / 252, -1. / 120,     1. / 12};
  const Expr isReflected = lt(x, 0), pi = like(x, std::numbers::pi);
  const Expr start = select(isReflected, 1 - x, x), far = start + kSteps;
  const Expr inverseSquare = 1 / (far * far);
  Expr rest = like(x, 0);
  for (const double coefficient : kSeries) rest = (rest + like(x, coefficient)) * inverseSquare;
  rest = rest + like(x, 0.5) / far;
  for (int step = kSteps - 1; step >= 0; --step) rest = rest + 1 / (start + step);
  const Expr reflection = pi / call(Tan, pi * (x - call(Rint, x)));
  return call(Log, far) - rest - select(isReflected, reflection, like(x, 0));
}

Expr tangentOfUnary(Expr y, Expr dx) {
  const Expr x = y[0];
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
    case Tgamma: return dx * (y * digamma(x));
    case Lgamma: return dx * digamma(x);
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

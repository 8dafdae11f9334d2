#include "compiler/ir/special_functions.h"

#include <algorithm>
#include <numbers>
#include <vector>

#include "compiler/ir/floats.h"
#include "compiler/ir/special_fits.h"
#include "compiler/support/invariant.h"

// tools/fit_special_functions.py says what each fit stands for.
namespace ndk::ir {
namespace {

using enum MathFunction;
using Fit = std::span<const fits::Piece>;

bool isSingle(Expr x) { return x.type() == Type::Float32; }
Expr nanLike(Expr x) { return like(x, std::numeric_limits<double>::quiet_NaN()); }

/// One polynomial serves all the pieces: each of its coefficients is chosen by `v`.
Expr fitted(Fit fit, Expr v) {
  const auto coefficientsOf = [&](const fits::Piece& piece) {
    return isSingle(v) ? piece.forFloat32 : piece.forFloat64;
  };
  const auto chosen = [&](const auto& valueOf) {
    Expr value = like(v, valueOf(fit[0]));
    for (const fits::Piece& piece : fit.subspan(1))
      value = select(lt(v, like(v, piece.begin)), value, like(v, valueOf(piece)));
    return value;
  };
  std::size_t count = 0;
  for (const fits::Piece& piece : fit) count = std::max(count, coefficientsOf(piece).size());
  const Expr distance = v - chosen([](const fits::Piece& piece) { return piece.centre; });
  Expr sum;
  for (; count > 0; --count) {
    const Expr coefficient = chosen([&](const fits::Piece& piece) {
      const std::span<const double> own = coefficientsOf(piece);
      return count <= own.size() ? own[own.size() - count] : 0.0;
    });
    sum = sum ? sum * distance + coefficient : coefficient;
  }
  return sum;
}

/// `exp(factor * x * x)` for a power of two, with the error of the square taken into account.
Expr gaussian(Expr x, double factor) {
  const Expr bounded = min(magnitude(x), like(x, 64)), square = call(Product, bounded, bounded);
  const Expr excess = call(Fma, bounded, bounded, -square);
  return call(Exp, square * like(x, factor)) * (1 + excess * like(x, factor));
}

Expr erfcxOfMagnitude(Expr x) {
  return fitted(fits::kErfcx, 1 / (magnitude(x) + 2)) / (magnitude(x) + like(x, 0.5));
}

Expr erfcx(Expr x) {
  return select(lt(x, 0), 2 * gaussian(x, 1) - erfcxOfMagnitude(x), erfcxOfMagnitude(x));
}

Expr normcdf(Expr x) {
  const Expr tail =
      like(x, 0.5) * erfcxOfMagnitude(x * like(x, std::numbers::sqrt2 / 2)) * gaussian(x, -0.5);
  return select(lt(x, 0), tail, 1 - tail);
}

/// `gap` is `1 - x * x`, which a caller may know to more digits than `x` tells.
Expr erfinv(Expr x, Expr gap) {
  const Expr root = call(Sqrt, 3 - call(Log, gap));
  return x * select(eq(gap, 0), root, root * fitted(fits::kErfinv, 1 / root));
}

/// `sin(pi * x)`, after `quarters` further quarter turns.
Expr sinpi(Expr x, int quarters) {
  const Expr turn = x - 2 * call(Rint, x * like(x, 0.5)), halves = call(Rint, turn + turn);
  const Expr rest = turn - halves * like(x, 0.5), square = rest * rest;
  const Expr quadrant = convert(halves, Type::Int32) + quarters;
  const Expr value = select(eq(quadrant & 1, 0), rest * fitted(fits::kSinpi, square),
                            1 + square * fitted(fits::kCospi, square));
  // As in C, a zero of the sine has the sign of `x`, and one of the cosine is positive.
  return select(eq(value, 0), quarters == 0 ? x * 0 : like(x, 0),
                select(eq(quadrant & 2, 0), value, -value));
}

Expr digamma(Expr x) {
  constexpr double kRoot = 1.4616321449683622, kRestOfRoot = 9.549995429965697e-17;
  const Expr isReflected = lt(x, 0), y = select(isReflected, 1 - x, x);
  const double rest = isSingle(x) ? kRoot - static_cast<float>(kRoot) : kRestOfRoot;
  const Expr distance = y - like(x, kRoot) - like(x, rest);
  const Expr value = call(Log1p, distance * like(x, 1 / (kRoot + 1))) +
                     select(isInfinite(y), y, distance / y * fitted(fits::kDigamma, 1 / (y + 1)));
  const Expr sine = sinpi(x, 0), cotangent = select(eq(sine, 0), nanLike(x), sinpi(x, 1) / sine);
  return select(isReflected, value - like(x, std::numbers::pi) * cotangent, value);
}

Expr scaledBesselI(Expr x, int order) {
  const Expr shifted = magnitude(x) + 2;
  const Expr value =
      fitted(order == 0 ? Fit(fits::kI0e) : Fit(fits::kI1e), 1 / shifted) / call(Sqrt, shifted);
  return order == 0 ? value : select(isInfinite(x), sideOf(x), x / shifted) * value;
}

Expr besselK(Expr x, int order) {
  const Expr square = x * x, logarithm = call(Log, x);
  const Expr near =
      order == 0
          ? fitted(fits::kNearK0, square) - logarithm * fitted(fits::kNearI0, square)
          : fitted(fits::kNearK1, square) / x + logarithm * x * fitted(fits::kNearI1, square);
  const Expr far = fitted(order == 0 ? Fit(fits::kFarK0) : Fit(fits::kFarK1), 1 / x) /
                   call(Sqrt, x) * call(Exp, -x);
  return select(eq(x, 0), infinityLike(x), select(lt(x, 1), near, far));
}

}  // namespace

Expr expansionOf(MathFunction function, Expr x) {
  switch (function) {
    case Erfinv: return erfinv(x, (1 - x) * (1 + x));
    case Erfcinv: return erfinv(1 - x, x * (2 - x));
    case Erfcx: return erfcx(x);
    case Normcdf: return normcdf(x);
    case Sinpi: return sinpi(x, 0);
    case Cospi: return sinpi(x, 1);
    case Digamma: return digamma(x);
    case I0e: return scaledBesselI(x, 0);
    case I1e: return scaledBesselI(x, 1);
    case K0: return besselK(x, 0);
    case K1: return besselK(x, 1);
    default: throw InternalError("this function has no expansion");
  }
}

}  // namespace ndk::ir

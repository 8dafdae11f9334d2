#pragma once

#include <array>
#include <limits>

#include "compiler/ir/expr.h"

/// Shorthands for building float expressions.
namespace ndk::ir {

template <class... Exprs>
Expr call(MathFunction function, Exprs... operands) {
  return math(function, std::array{operands...});
}

/// `value` in the type of `model`.
inline Expr like(Expr model, double value) { return model.context().real(value, model.type()); }

inline Expr magnitude(Expr x) { return call(MathFunction::Abs, x); }
/// 1 or -1. Unlike `magnitude(x)`, `x * sideOf(x)` has a slope at 0.
inline Expr sideOf(Expr x) { return call(MathFunction::Copysign, like(x, 1), x); }
inline Expr infinityLike(Expr x) { return like(x, std::numeric_limits<double>::infinity()); }
inline Expr isInfinite(Expr x) { return eq(magnitude(x), infinityLike(x)); }

inline Expr realOf(Expr z) { return unary(Op::Real, z); }
inline Expr imagOf(Expr z) { return unary(Op::Imag, z); }
inline Expr complexOf(Expr real, Expr imag) { return binary(Op::Complex, real, imag); }

}  // namespace ndk::ir

#pragma once

#include <array>
#include <limits>

#include "compiler/sema/value.h"

/// Shorthands for building float expressions.
namespace ndk::sema {

template <class... Exprs>
Expr call(ir::MathFunction function, Exprs... operands) {
  return ir::math(function, std::array{operands...});
}

/// `value` in the type of `model`.
inline Expr like(Expr model, double value) { return model.context().real(value, model.type()); }

inline Expr magnitude(Expr x) { return call(ir::MathFunction::Abs, x); }
inline Expr infinityLike(Expr x) { return like(x, std::numeric_limits<double>::infinity()); }
inline Expr isInfinite(Expr x) { return eq(magnitude(x), infinityLike(x)); }

inline Expr realOf(Expr z) { return ir::unary(ir::Op::Real, z); }
inline Expr imagOf(Expr z) { return ir::unary(ir::Op::Imag, z); }
inline Expr complexOf(Expr real, Expr imag) { return ir::binary(ir::Op::Complex, real, imag); }

}  // namespace ndk::sema

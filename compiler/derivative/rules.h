#pragma once

#include <span>

#include "compiler/ir/expr.h"

namespace ndk::derivative {

/// The tangent of `node`, given those of its operands. Null stands for 0, and the tangent of a half
/// is a `float32`. In the result, tangents pass only through `Neg`, `Add`, `Sub`, `Select`,
/// `Convert`, `Complex`, `Real`, `Imag`, and the left of a `Mul` or a `Div`.
ir::Expr tangentOf(ir::Expr node, std::span<const ir::Expr> tangents);

/// `a + b`, where either may be null.
ir::Expr sumOf(ir::Expr a, ir::Expr b);

}  // namespace ndk::derivative

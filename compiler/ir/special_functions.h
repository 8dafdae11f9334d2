#pragma once

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// True of the functions that the C library lacks, which `expansionOf` computes.
constexpr bool hasExpansion(MathFunction function) {
  return function >= MathFunction::Erfinv && function <= MathFunction::K1;
}

/// `function(x)` in terms of other operations, without a branch.
Expr expansionOf(MathFunction function, Expr x);

}  // namespace ndk::ir

#pragma once

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// The value in `float64` of `expansionOf(function, x)`.
double valueOfExpansion(MathFunction function, double x);

}  // namespace ndk::ir

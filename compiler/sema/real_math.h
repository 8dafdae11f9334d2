#pragma once

#include "compiler/sema/value.h"

/// Functions of `float32` or `float64` that are short formulas in others.
namespace ndk::sema {

Expr sigmoid(Expr x);
Expr softplus(Expr x);
Expr saturate(Expr x);
Expr sinc(Expr x);
Expr normcdfinv(Expr p);
Expr remainderOf(Expr x, Expr y);

/// These take half types too. The operands have one type.
Expr signBitOf(Expr x);
Expr nextAfter(Expr x, Expr toward);

}  // namespace ndk::sema

#pragma once

#include "compiler/sema/value.h"

/// Complex functions as expressions over the parts. Operands have one complex type. No step
/// overflows where the result is finite, except in `sin`, `cos` and `pow`.
namespace ndk::sema {

Expr complexDivide(Expr z, Expr w);
Expr complexAbs(Expr z);
Expr complexAngle(Expr z);
Expr complexExp(Expr z);
Expr complexLog(Expr z);
Expr complexSqrt(Expr z);
Expr complexSin(Expr z);
Expr complexCos(Expr z);
Expr complexPow(Expr z, Expr w);
/// By repeated multiplication, which is exact where the result can be.
Expr complexPow(Expr z, int exponent);

}  // namespace ndk::sema

#pragma once

#include "compiler/sema/value.h"

/// Complex functions as expressions over the parts. Operands have one complex type. No step
/// overflows where the result is finite, except in `pow` and the sines and cosines.
namespace ndk::sema {

Expr complexDivide(Expr z, Expr w);
Expr complexAbs(Expr z);
Expr complexAngle(Expr z);
Expr complexExp(Expr z);
Expr complexLog(Expr z);
Expr complexSqrt(Expr z);
Expr complexSin(Expr z);
Expr complexCos(Expr z);
Expr complexTan(Expr z);
Expr complexSinh(Expr z);
Expr complexCosh(Expr z);
Expr complexTanh(Expr z);
Expr complexLog2(Expr z);
Expr complexLog10(Expr z);
/// These have C's branch cuts, on which the sign of a zero picks the side.
Expr complexAsin(Expr z);
Expr complexAcos(Expr z);
Expr complexAtan(Expr z);
Expr complexAsinh(Expr z);
Expr complexAcosh(Expr z);
Expr complexAtanh(Expr z);
Expr complexPow(Expr z, Expr w);
/// By repeated multiplication, which is exact where the result can be.
Expr complexPow(Expr z, int exponent);

}  // namespace ndk::sema

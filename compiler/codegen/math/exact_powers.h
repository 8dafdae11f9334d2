#pragma once

#include "compiler/codegen/common/builder.h"

/// A power whose true value is an integer that its type can hold must be that integer, since it may
/// be truncated to one. A library function that errs by less than an ulp has that property, and
/// these give it to the others.
namespace ndk::codegen {

/// False only if the power cannot be an integer. It is cheap, and the operands may be vectors.
Value* mayBeWholePower(Builder& b, Value* base, Value* exponent);

/// `estimate`, or the power itself if that is an integer. The operands are scalars.
Value* exactIfWhole(Builder& b, Value* base, Value* exponent, Value* estimate);

/// `estimate`, or the cube root itself if that is an integer.
Value* exactIfWholeRoot(Builder& b, Value* cube, Value* estimate);

}  // namespace ndk::codegen

#pragma once

#include "compiler/codegen/common/builder.h"

namespace ndk::codegen {

/// `x` to the power `exponent` as products, within the bound of `pow`. Null unless the exponent is
/// a small whole constant.
Value* wholePower(Builder& b, Value* x, const Value* exponent, Type type);

}  // namespace ndk::codegen

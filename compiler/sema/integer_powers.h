#pragma once

#include <optional>
#include <utility>

#include "compiler/sema/value.h"

/// A power of integers is a `float64`, which has fewer digits than a 64-bit integer. So its low 64
/// bits are kept beside it, through sums and products with integers, in case it ends up in one.
namespace ndk::sema {

/// `power`, which is the float result of `pow(base, exponent)`, with its exact bits.
Value withExactPower(Value power, Value base, Value exponent);

/// `a` and `b` with their exact bits, if one has them and the other does too or is an integer.
std::optional<std::pair<Value, Value>> exactPair(Value a, Value b);

/// True if `value` has exact bits, and they are what `type` should get.
inline bool keepsExactBits(Value value, Type type) { return value.exact && isInteger(type); }

/// Converts such a value, clamping it as a float would be.
Expr exactInteger(Value value, Type type);

}  // namespace ndk::sema

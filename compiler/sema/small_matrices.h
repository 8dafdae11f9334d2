#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// `det`, `inverse` and `solve`: Gaussian elimination with partial pivoting, written out as
/// straight code. Each is an `ArrayBuiltin::Apply`.
namespace ndk::sema {

ArrayValue determinant(Context& cx, const Node& call, std::span<const ArrayValue> arguments);
ArrayValue inverse(Context& cx, const Node& call, std::span<const ArrayValue> arguments);
ArrayValue solve(Context& cx, const Node& call, std::span<const ArrayValue> arguments);

}  // namespace ndk::sema

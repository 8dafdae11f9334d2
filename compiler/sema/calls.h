#pragma once

#include "compiler/sema/context.h"

namespace ndk::sema {

/// `f(..)` or `f[..]`: an element, an extent, a conversion, or a call of a built-in or a func.
Value lowerApplication(Context& cx, const Node& node, Use use);

/// `T(x)` or `complex64(a, b)`, whose arguments are `parts`.
Value construct(Context& cx, const Node& call, std::span<const Value> parts);

/// Reports a `call` with any other number of arguments, and the errors inside them.
bool hasArity(Context& cx, const Node& call, std::size_t arity);
/// For a `call` that gives no value: reports a use of one.
void requireUnused(Context& cx, const Node& call, Use use);

}  // namespace ndk::sema

#pragma once

#include "compiler/sema/context.h"
#include "compiler/sema/library.h"

namespace ndk::sema {

/// `f(..)` or `f[..]`: an element, an extent, a conversion, or a call of a built-in or a func.
Value lowerApplication(Context& cx, const Node& node, Use use);

/// `T(x)` or `complex64(a, b)`, whose arguments are `parts`.
Value construct(Context& cx, const Node& call, std::span<const Value> parts);

/// Reports a `call` with any other number of arguments, and the errors inside them.
bool hasArity(Context& cx, const Node& call, std::size_t arity, std::size_t optional = 0,
              std::string_view hint = {});
/// For a `call` that gives no value: reports a use of one.
void requireUnused(Context& cx, const Node& call, Use use);

/// Checks the number of arguments and types in `call`. Gives nothing after an error.
std::optional<Operation> checkCall(Context& cx, const Node& call, const Builtin& builtin);
/// A `Pure` built-in of known values, for a call that has passed that check.
Value applyBuiltin(const Node& call, const Builtin& builtin, std::span<const Value> arguments,
                   const Operation& at);

}  // namespace ndk::sema

#pragma once

#include <optional>

#include "compiler/sema/context.h"

/// Expressions that must be known before an item runs. They add no statement to the kernel.
namespace ndk::sema {

/// A dim or a bound, computed in `int64`, or null. `rule` names the diagnostic for a bad one.
Expr lowerSize(Context& cx, const Node& node, std::string_view rule);
/// A value that needs no statement, in `type`, or null. `what` says why it must be one.
Expr lowerFixedValue(Context& cx, const Node& node, MaybeType type, std::string_view rule,
                     std::string_view what);
/// Gives nothing after an error, or if the value is undecided. `what` names it in messages.
std::optional<std::int64_t> lowerConstantInteger(Context& cx, const Node& node,
                                                 std::string_view what);

/// The default of a kernel's input: a constant, of the input's type unless that is generic. It is
/// null if there is none.
Value lowerDefault(Context& cx, const syntax::Variable& input);

}  // namespace ndk::sema

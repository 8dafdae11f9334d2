#pragma once

#include "compiler/sema/context.h"
#include "compiler/sema/library.h"

/// Expressions that write. An update of an output, or of a local that a nest shares, whose value is
/// discarded becomes an accumulation where it can, whether it is spelled `y += x`, `y = y + x` or
/// `y = max(y, x)`.
namespace ndk::sema {

/// `a = b`.
Value lowerAssignment(Context& cx, const Node& node, Use use);
/// `a += b`, `a++` and their like.
Value lowerUpdate(Context& cx, const Node& node, Use use);

/// An assignment that combines its target with one operand.
struct Update {
  syntax::Operator op = syntax::Operator::None;  ///< `None` for `min` and `max`.
  syntax::Name word;                             ///< The operator, or the function's name.
  const Node* operand = nullptr;                 ///< Null for `++` and `--`.
};
/// Knows `a += e`, `a++`, `a = a + e` and `a = max(a, e)`, where `e` does not change `a`.
std::optional<Update> updateIn(const Context& cx, const Node& node);
void applyUpdate(Context& cx, const Place& place, const Update& update, Value operand);

/// A call of an atomic `builtin`, with the right number of arguments.
Value lowerAtomic(Context& cx, const Node& node, const Builtin& builtin, Use use);

}  // namespace ndk::sema

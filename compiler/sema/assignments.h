#pragma once

#include "compiler/sema/context.h"
#include "compiler/sema/library.h"

/// Expressions that write. An update of an output whose value is discarded becomes an accumulation
/// where it can, whether it is spelled `y += x`, `y = y + x` or `y = max(y, x)`.
namespace ndk::sema {

/// `a = b`.
Value lowerAssignment(Context& cx, const Node& node, Use use);
/// `a += b`, `a++` and their like.
Value lowerUpdate(Context& cx, const Node& node, Use use);
/// A call of an atomic `builtin`, with the right number of arguments.
Value lowerAtomic(Context& cx, const Node& node, const Builtin& builtin, Use use);

}  // namespace ndk::sema

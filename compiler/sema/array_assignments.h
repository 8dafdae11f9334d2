#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// Statements that write whole arrays or views.
namespace ndk::sema {

/// Gives each element of `target` that of `source`, as it was before the statement.
void assignArray(Context& cx, const View& target, const ArrayValue& source, SourceRange range);

/// `a = e`, `a += e`, `a++` and their like, where `a` is an array.
void lowerArrayAssignment(Context& cx, const Node& node);

/// `swap(a, b)`.
void lowerSwap(Context& cx, const Node& call);

/// False only if `a` and `b` have no element in common.
bool mayOverlap(Context& cx, const ArrayView& a, const ArrayView& b);

/// A condition under which two views of one array have no element in common.
Expr areDisjoint(Context& cx, const ArrayView& a, const ArrayView& b);

}  // namespace ndk::sema

#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// Expressions whose values are arrays.
namespace ndk::sema {

/// The value of any expression; a scalar gives rank 0.
ArrayValue lowerArray(Context& cx, const Node& node);
/// The same, for an assignment to `target`, which may give a called kernel some of its dummies.
ArrayValue lowerArrayFor(Context& cx, const Node& node, const View& target);
/// The value, as it is before any effect of `later`. A list's entries go straight to `listType`.
ArrayValue lowerArrayBefore(Context& cx, const Node& node, Nodes later, MaybeType listType = {});
/// From left to right: no value is changed by the effects of a later one.
std::vector<ArrayValue> lowerArrays(Context& cx, Nodes nodes);
/// The scalar that `value` is, if it has rank 0. Otherwise reports that `node` is an array.
Value requireScalar(Context& cx, const ArrayValue& value, const Node& node);

/// Has the sizes `a` and `b` checked to be equal. False, with an error, if they never can be.
bool requireEqualSizes(Context& cx, Expr a, Expr b, SourceRange range);
/// `value`, repeated to the shape of `model`; unknown, with an error, if it cannot fit.
ArrayValue stretch(Context& cx, const ArrayValue& value, const ArrayValue& model,
                   SourceRange range);

/// The array of `apply` on the corresponding elements of `operands`, none of which is unknown.
ArrayValue mapElements(Context& cx, std::vector<ArrayValue> operands, const Node& node,
                       std::function<Value(std::span<const Value>)> apply);
/// The array whose rows or elements are `parts`, in their common type.
ArrayValue stack(Context& cx, std::vector<ArrayValue> parts, const Node& node);

}  // namespace ndk::sema

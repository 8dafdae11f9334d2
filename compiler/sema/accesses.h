#pragma once

#include "compiler/sema/context.h"

/// Names, elements and members: what they give when read, and the places that they stand for.
namespace ndk::sema {

Value lowerName(Context& cx, const Node& node);
/// `z.real`, `a.size` and their like.
Value lowerMember(Context& cx, const Node& node);
/// `a.shape[k]`, where `a` is an array. `access` is `node`, flattened.
Value lowerExtent(Context& cx, const Node& node, const Application& access);

/// True if `access` names an array and gives it no `:` and no range.
bool isPlainAccess(const Context& cx, const Application& access);
/// Reports `indices` that start with `...` unless the shape of `array` does, and the reverse.
bool hasRightEllipsis(Context& cx, const Node& node, Nodes indices, const ArrayView& array);
/// `value`, which `node` gave, as an index for this dim.
Expr lowerIndex(Context& cx, const Node& node, Value value, const ArrayView& array,
                std::size_t dim);
/// Notes what indexes a dim, counted after any leading ones. `index` is null for the whole dim.
void recordIndex(Context& cx, const ArrayView& array, std::size_t dim, const Node* index);
/// The element that a part of an array value stands for; reports a part that is not a scalar.
Place lowerPart(Context& cx, const Node& node, const View& view);

/// Emits the indices, but no access. The base of `access` must name an array.
Place lowerElement(Context& cx, const Node& node, const Application& access);
/// Emits any indices, but no access. Reports a `node` that cannot be written.
Place lowerWritablePlace(Context& cx, const Node& node);
/// Reports a write to `name`, whose `symbol` is read-only.
void refuseWrite(Context& cx, const Node& name, const Symbol& symbol);

}  // namespace ndk::sema

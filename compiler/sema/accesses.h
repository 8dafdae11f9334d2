#pragma once

#include "compiler/sema/context.h"

/// Names, elements and members: what they give when read, and the places that they stand for.
namespace ndk::sema {

Value lowerName(Context& cx, const Node& node);
/// `z.real`, `a.size` and their like.
Value lowerMember(Context& cx, const Node& node);
/// `a.shape[k]`, where `a` names an array. `access` is `node`, flattened.
Value lowerExtent(Context& cx, const Node& node, const Application& access);

/// Emits the indices, but no access. The base of `access` must name an array.
Place lowerElement(Context& cx, const Node& node, const Application& access);
/// Emits any indices, but no access. Reports a `node` that cannot be written.
Place lowerWritablePlace(Context& cx, const Node& node);
/// Reports a write to `name`, whose `symbol` is read-only.
void refuseWrite(Context& cx, const Node& name, const Symbol& symbol);

}  // namespace ndk::sema

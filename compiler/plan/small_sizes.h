#pragma once

#include "compiler/variant/workspace.h"

/// A size that becomes a constant costs a variant for each of its values, so only those that change
/// the schedule do. Each that is chosen gets a guard and a remark.
namespace ndk::middle {

/// The extents of axes and arrays that are 1, or that guards have pinned, with their values.
ir::ExprMap chooseUnitSizes(Workspace& work, const Stage& stage);

/// The small sizes that bound a loop, that make a short run of memory, or that an item computes
/// with, and their values. All but the smallest are left out unless the call has much to gain. It
/// needs the layouts.
ir::ExprMap chooseSmallSizes(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

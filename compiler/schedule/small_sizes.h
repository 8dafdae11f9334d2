#pragma once

#include "compiler/schedule/workspace.h"

/// A size that becomes a constant costs a variant for each of its values, so only those that change
/// the plan do.
namespace ndk::schedule {

/// Makes constants of the sizes that are 1, or that guards have pinned. It precedes the layouts.
void fixUnitSizes(Workspace& work, Nest& nest);

/// Makes constants of the small sizes that bound a loop, that make a short run of memory, or that
/// an item computes with. All but the smallest stay as they are unless the call has much work to
/// gain by it. Returns whether it fixed any.
bool fixSmallSizes(Workspace& work, Nest& nest);

}  // namespace ndk::schedule

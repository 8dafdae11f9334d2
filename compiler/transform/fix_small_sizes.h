#pragma once

#include "compiler/variant/workspace.h"

/// A size that becomes a constant costs a variant for each of its values, so only those that change
/// the plan do.
namespace ndk::middle {

/// Makes constants of the sizes that are 1, or that guards have pinned. It precedes the layouts.
void fixUnitSizes(Workspace& work, Stage& stage);

/// Makes constants of the small sizes that bound a loop, that make a short run of memory, or that
/// an item computes with. All but the smallest stay as they are unless the call has much work to
/// gain by it.
void fixSmallSizes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

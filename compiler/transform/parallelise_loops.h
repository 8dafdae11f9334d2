#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes axes of the loops that are all that an item does, as long as their iterations are
/// independent, so that a kernel gets the same schedule whichever way it is written. Straight code
/// before such a loop is repeated by each new item. It does nothing under `@block`.
///
///     stage [i in n]           stage [i in n, j in m - 1]
///       for j in 1:m             y(i, j + 1) = x(i, j + 1)
///         y(i, j) = x(i, j)
void paralleliseLoops(Workspace& work, Stage& stage);

/// Does so for one loop, whatever `@block` says. Returns whether it did.
bool promoteLoop(Workspace& work, Stage& stage);

}  // namespace ndk::middle

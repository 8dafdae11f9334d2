#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Absorbs a very short axis into each item, or merges it with the one before, whichever lets a
/// thread's accesses be wide. Leaves a stage with atomics alone.
///
///     stage [i in n, c in 3]     stage [i in n]
///       y(c, i) = x(i, c)          y(0, i) = x(i, 0)
///                                  y(1, i) = x(i, 1)
///                                  y(2, i) = x(i, 2)
void reshapeThinAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives each loop within an item the kind and the unrolling that the schedule has for it, so that
/// all are `Vector` or `Serial`. In a scalar item it also peels the edges of the vector loops, and
/// frees the order of the reductions whose iterations are independent.
///
///     for j in 0:m                      vector for j in 0:m - 1 @unroll(4)
///       s = s + x(i, wrap(j + 1, m))      s = s + x(i, j + 1) @reorder
///                                       for edge in m - 1:m @unroll(1)
///                                         s = s + x(i, wrap(edge + 1, m)) @reorder
void vectoriseLoops(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

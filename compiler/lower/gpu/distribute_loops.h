#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Rewrites an item for one lane of its reduction group. Each lane takes its share of the group's
/// loops and repeats everything else, whose writes only the first lane makes. Barriers let an item
/// see its own writes. A `GroupReduce` stands where the lanes combine a sum.
///
///     for j in 0:m          for j in group_lane:m:256
///       s = s + x(i, j)       s.1 = s.1 + x(i, j)
///     y(i) = s              s = s + group_reduce add s.1
///                           if group_lane == 0
///                             y(i) = s
void distributeLoops(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

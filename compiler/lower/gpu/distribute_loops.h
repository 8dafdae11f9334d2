#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Rewrites an item for one lane of its team. Each lane takes its share of the team's loops and
/// repeats everything else, whose writes only the first lane makes. A `GroupReduce` stands where
/// the lanes combine a sum.
void distributeLoops(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

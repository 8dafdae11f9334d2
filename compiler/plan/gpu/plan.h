#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Chooses the tiles, the reduction group, the strips and the cached reads of `stage`, and which
/// outputs should be bins. `fitToTarget` then completes the schedule.
GpuSchedule planForGpu(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

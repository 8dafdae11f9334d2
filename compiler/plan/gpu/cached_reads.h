#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// If `stage` is a product or a transpose that gains from tiles in shared memory, sets the cached
/// reads and the tiles of `schedule`. Otherwise changes nothing and returns false.
bool planCachedReads(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes those out, as warp shuffles and then an exchange through shared memory.
void combineSums(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map,
                 ir::Block& body);

}  // namespace ndk::middle

#pragma once

#include "compiler/schedule/gpu/thread_map.h"

namespace ndk::schedule {

/// Makes the block accumulate into the plan's bins in shared memory, and add them to the output at
/// its end. Where there is room each lane of a warp has its own copy, in its own bank.
void privatiseBins(Workspace& work, const GpuPlan& plan, const ThreadMap& map, ir::Block& body);

}  // namespace ndk::schedule

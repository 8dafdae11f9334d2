#pragma once

#include "compiler/schedule/gpu/thread_map.h"

namespace ndk::schedule {

/// Makes the block accumulate into the plan's bins in shared memory, and add them to the output at
/// its end. Where there is room each lane of a warp has its own copy, in its own bank.
/// `nest` is the code of an item. Keeps `longSums` true of the atomics that are left.
void privatiseBins(Workspace& work, const Nest& nest, const GpuPlan& plan, const ThreadMap& map,
                   ir::Block& body, std::set<ir::ArrayId>& longSums);

}  // namespace ndk::schedule

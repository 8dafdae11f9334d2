#pragma once

#include "compiler/schedule/gpu/thread_map.h"

/// A counter that hands out places, as in `y(atomicAdd(count, 1)) = i`, costs one atomic a block.
namespace ndk::schedule {

/// Replaces the atomics that `hoistCounter` marked by a scan over the block and one atomic.
void scanCounter(Workspace& work, const GpuPlan& plan, const ThreadMap& map, ir::Block& body);

}  // namespace ndk::schedule

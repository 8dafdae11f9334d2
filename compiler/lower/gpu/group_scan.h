#pragma once

#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

/// A counter that hands out places, as in `y(atomicAdd(count, 1)) = i`, costs one atomic a block.
namespace ndk::middle {

/// Replaces the `GroupScan`s of a thread's items, which must lie side by side at the top level of
/// `body`, by a scan over the block and one atomic.
void scanCounter(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map,
                 ir::Block& body);

}  // namespace ndk::middle

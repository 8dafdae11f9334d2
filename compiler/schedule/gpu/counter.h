#pragma once

#include "compiler/schedule/gpu/thread_map.h"

/// A counter that hands out places, as in `y(atomicAdd(count, 1)) = i`, costs one atomic a block.
namespace ndk::schedule {

/// Moves such an atomic out of the branches around it, so that every item makes it, adding 0 if it
/// would not have, and marks it `acrossItems`.
void hoistCounter(Workspace& work, Nest& nest);

/// Replaces the marked atomics of a thread by a scan over the block and one atomic.
void scanCounter(Workspace& work, const GpuPlan& plan, const ThreadMap& map, ir::Block& body);

}  // namespace ndk::schedule

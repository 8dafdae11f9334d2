#pragma once

#include <map>

#include "compiler/schedule/gpu/thread_map.h"

namespace ndk::schedule {

/// Code that belongs to a thread rather than an item, by the label of the `Barrier` that stands in
/// for it while the items are tiled.
using ThreadCode = std::map<int, ir::Block>;

/// Makes the planned loads of `nest` read shared memory, and gives the code that fills it. In a
/// loop, each thread fetches its part of the next tile into registers before it works on this one.
ThreadCode stageLoads(Workspace& work, Nest& nest, const GpuPlan& plan, ThreadMap& map);

void insertThreadCode(ir::Block& body, ThreadCode code);

}  // namespace ndk::schedule

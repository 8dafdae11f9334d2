#pragma once

#include "compiler/schedule/gpu/thread_map.h"

namespace ndk::schedule {

/// Rewrites an item for one lane of its team. Each lane takes its share of the team's loops and
/// repeats everything else, whose writes only the first lane makes. A `Shuffle` with one operand
/// stands where the lanes combine a sum.
void shareLoops(Workspace& work, const Team& team, const ThreadMap& map, ir::Block& body);

/// Writes those out, as warp shuffles and then an exchange through shared memory.
void combineSums(Workspace& work, const GpuPlan& plan, const ThreadMap& map, ir::Block& body);

}  // namespace ndk::schedule

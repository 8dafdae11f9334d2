#pragma once

#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Replaces each `GroupReduce` by warp shuffles and then, if the group spans warps, an exchange
/// through shared memory. Every lane gets the same bits, which are the same in each run.
void combineSums(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map,
                 ir::Block& body);

/// Appends the shuffles that give each thread of a whole warp the combination of all their values.
ir::Expr combineInWarp(Workspace& work, ir::Combine combine, ir::Expr value, ir::Block& out);

}  // namespace ndk::middle

#pragma once

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

/// Which stores pass the cache by, and so need not fetch the line that they overwrite.
namespace ndk::middle {

/// Adds to `schedule` the stores of `body`, a part of `stage`, that fill arrays in runs along
/// `run`, if `body` has little else to do and its `iterations` in the whole launch move more than
/// the caches hold. Returns whether it added any.
bool chooseNonTemporalStores(Workspace& work, const Stage& stage, const ir::Block& body,
                             const Dimension& run, ir::Expr iterations, CpuSchedule& schedule);

}  // namespace ndk::middle

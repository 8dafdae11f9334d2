#pragma once

#include <string>

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// May reorder the axes before the last, and mark stores as streamed.
CpuSchedule planForCpu(Workspace& work, Stage& stage);

/// True if the top-level `loop` steps from row to row of an array whose columns are the last axis.
bool walksDownColumns(Workspace& work, const Stage& stage, const ir::Stmt& loop);

/// The axis before the last, unless that numbers chunks; or null.
const Dimension* rowAxisOf(const Stage& stage);

/// Says what the schedule is, for `explain`.
void describe(Workspace& work, const Stage& stage, const CpuSchedule& schedule);

}  // namespace ndk::middle

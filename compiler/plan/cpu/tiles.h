#pragma once

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Chooses the kind and the shape of a task's tile, and how its last axis runs. `stage` has an
/// axis.
CpuSchedule planTiles(Workspace& work, const Stage& stage);

/// True if the top-level `loop` steps from row to row of an array whose columns are the last axis.
bool walksDownColumns(Workspace& work, const Stage& stage, const ir::Stmt& loop);

/// The axis before the last, unless that numbers chunks; or null.
const Dimension* rowAxisOf(const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the body that of a task: loops over the task's tile of items, the innermost in vectors if
/// the schedule says so.
void makeTasks(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

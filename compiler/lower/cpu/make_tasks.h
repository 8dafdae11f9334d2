#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the body that of a task: loops over the task's tile of items, as the schedule says. The
/// stage is left with one axis, which numbers the tasks. `tile.h` and `task_scan.h` show the kinds
/// of tile.
///
///     stage [i in n]          stage [task in (n + 4095) / 4096]
///       y(i) = x(i)             vector for i in task * 4096:min(task * 4096 + 4096, n)
///                                 y(i) = x(i)
void makeTasks(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

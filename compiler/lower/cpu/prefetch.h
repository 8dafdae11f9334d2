#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Has large arrays fetched while the innermost vector loops of a task compute, if the schedule
/// allows it: further along the same arrays, or, where an item makes several passes over its row,
/// the next row. A prefetch may lie outside its array, and changes no result.
///
///     vector for i in begin:end       vector for i in begin:end
///       y(i) = exp(x(i))                prefetch x(i + 512)
///                                       prefetch y(i + 512)
///                                       y(i) = exp(x(i))
void addPrefetches(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The pass `plan-cpu`. It chooses the schedule and estimates the work, and leaves the stage as it
/// is. The stage must be prepared: simplified, and with no `Accumulate` left.
///
///     stage [i in n, j in m]              schedule blocked columns=64 vectors=2
///       for k in 0:p                        along i rows=192 jammed=6
///         s = s + a(i, k) * b(k, j)         loop k depth=256
///       c(i, j) = s                         panel b
void planLaunch(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

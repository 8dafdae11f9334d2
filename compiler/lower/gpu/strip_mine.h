#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out the schedule's strips: several iterations of a loop at a time, in order but with
/// their loads from inputs first, so that those can be joined, shared, and in flight together.
///
///     for i in 0:n          for strip in 0:n / 32
///       s = s + x(i, j)       x.1 = x(strip * 32, j) ... x.32 = x(strip * 32 + 31, j)
///       y(i, j) = s           s = s + x.1; y(strip * 32, j) = s ...
///                           for i in n / 32 * 32:n ...
void stripMine(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

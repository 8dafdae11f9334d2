#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Marks the stores that the schedule names, so that they pass the cache by. It must come before
/// `make-tasks`, which copies stores and changes their indices.
///
///     y(i) = 2 * x(i)         y(i) = 2 * x(i) @non_temporal
void markNonTemporal(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

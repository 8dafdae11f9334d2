#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where a top-level vector loop of an item calls a math function on the same values as an earlier
/// one did, saves the earlier results in a local array. It does so for one call at most, and only
/// under a guard that the loops are no longer than the schedule's `reusedResults`.
///
///     vector for j in 0:m                 allocate kept @undefined
///       s = s + exp(x(i, j))              vector for j in 0:m
///     vector for k in 0:m                   s = s + exp(x(i, j))
///       y(i, k) = exp(x(i, k)) / s          kept(j) = exp(x(i, j))
///                                         vector for k in 0:m
///                                           y(i, k) = kept(k) / s
void reuseCalls(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Carries in `float64` the long sums in locals that no part can keep accurate by itself: those
/// that run on through a loop of the host, and those in an array that parts may share.
void widenSharedSums(Workspace& work, Partition& partition);

/// Gives a shadow to each array whose accumulations run on through a loop of the host, if it is
/// half or they may be many. A part sees only its own terms, and would round them into the array.
///
///     for t in 0:steps                 for t in 0:steps
///       nest i in 0:n                    nest i in 0:n
///         accumulate add y(i), e           accumulate add y.1(i), e
///                                      nest i in 0:n
///                                        y(i) = float16(y.1(i))
void widenTotals(Workspace& work, Partition& partition);

}  // namespace ndk::middle

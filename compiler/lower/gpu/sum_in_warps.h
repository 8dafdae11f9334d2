#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where sums would need private copies, and the items along the last axis all update one element
/// at a time, each warp adds up its terms and has one copy. The stage becomes cooperative, and
/// keeps all its threads.
///
///     stage main [c in d]               stage main [warp in d / 32, lane in 32]
///       for t in 0:l                      for t in 0:l
///         h = h + x(t, c)                   h = h + x(t, warp * 32 + lane)
///         accumulate add g(t), h            sum = h + shuffle h, lane ^ 1 ...
///                                           if lane == 0: atomic add private_g(warp, t), sum
std::vector<Stage> sumInWarps(Workspace& work, Stage stage);

}  // namespace ndk::middle

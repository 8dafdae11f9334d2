#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Merges the neighbouring axes across which every array is contiguous. The indices then divide,
/// but in each offset the division cancels. An axis of chunks stays apart, and a CPU merges nothing
/// beside one. It does nothing under `@block`.
///
///     stage [i in n, j in m]    stage [k in n * m]
///       y(i, j) = 0               y(k / m, k - k / m * m) = 0
void flattenAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

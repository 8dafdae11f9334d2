#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives the stages, to be launched in order, that do the work of `stage`. Where the items that
/// contend differ only in some axes, those axes become loops that sum in a variable, so that the
/// order of a sum never depends on timing. Sums that keep other axes apart get stages of their own,
/// or private copies. What remains marked `contends` may be done in any order.
///
///     stage main [i in n, j in m]                 stage main [j in m]
///       accumulate add y(j), x(i, j) @contends      var float32 s = -0.0f
///                                                   parallel for i in 0:n
///                                                     s = s + x(i, j)
///                                                   accumulate add y(j), s
std::vector<Stage> lowerAccumulations(Workspace& work, Stage stage);

}  // namespace ndk::middle

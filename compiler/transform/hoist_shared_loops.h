#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Moves a long loop that has no effect, and that is the same for all the items along some axes, to
/// an earlier stage without those axes.
///
///     stage main [i in n, j in m]     stage shared_work [i in n]
///       for k in 0:m                    for k in 0:m
///         s = s + x(i, k)                 s = s + x(i, k)
///       y(i, j) = x(i, j) / s           s.1(i) = s
///                                     stage main [i in n, j in m]
///                                       y(i, j) = x(i, j) / s.1(i)
std::vector<Stage> hoistSharedLoops(Workspace& work, Stage stage);

}  // namespace ndk::middle

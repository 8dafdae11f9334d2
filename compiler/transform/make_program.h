#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives the empty `program` the kernel's one stage. A serial axis becomes a loop of each item, or
/// a `Repeat` if values cross between items. Every axis counts up from 0 by 1.
///
///     axis t in 1:n                repeat t in n - 1
///     axis j in 1:m                  stage [j in m - 1]
///     y(t, j) = y(t - 1, j - 1)        y(t + 1, j + 1) = y(t, j)
void makeProgram(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Unrolls the short loops of constant length completely, except for `loopsToKeep`. Then elements
/// of constant arrays become constants, and local arrays become variables, wherever their indices
/// are known. Every `For` must have a step of 1.
///
///     local float32[2] v    x.1 = x(i, 0)
///     for j in 0:2          x.2 = x(i, 1)
///       v(j) = x(i, j)      y(i) = x.1 * x.2
///     y(i) = v(0) * v(1)
void unrollShortLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

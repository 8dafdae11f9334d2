#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Has each item take the whole of an axis whose constant extent is too short for a vector, so that
/// the lanes run along a longer one. The stage keeps at least one axis.
///
///     stage [i in n, k in 3]      stage [i in n]
///       y(i, k) = x(i, k)           y(i, 0) = x(i, 0)
///                                   y(i, 1) = x(i, 1)
///                                   y(i, 2) = x(i, 2)
void absorbThinAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

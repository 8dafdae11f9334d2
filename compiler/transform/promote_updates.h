#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Scalar promotion: where a loop only accumulates into an element that is the item's own, it
/// accumulates into a variable, and the element is updated once, however the loop is left. A float
/// sum must be free to be reordered, and a float product stays as it is.
///
///     for j in 0:m                      var y.1 = -0.0
///       accumulate add y(i), x(i, j)    for j in 0:m
///                                         y.1 = y.1 + x(i, j)
///                                       accumulate add y(i), y.1
void promoteUpdates(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives the stage an item for each element that its loops make a sum for. A triangle gets the axes
/// of the rectangle around it.
///
///     stage [i in n]                      stage [i in n, j in n]
///       for k in 0:p                        if j < i + 1
///         for j in 0:i + 1                    var sum = 0
///           accumulate c(i, j), e             for k in 0:p: sum = sum + e
///                                             accumulate c(i, j), sum
Stage withLoopsAsAxes(Workspace& work, Stage stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where a loop passes a value on through the item's own elements, passes it in a variable: an
/// element that stays the same throughout, or those that the last few iterations stored.
///
///     for j in 1:m                   var y.1 = y(0)
///       y(j) = y(j - 1) + x(j)       for j in 1:m
///                                      y.1 = y.1 + x(j)
///                                      y(j) = y.1
void carryElements(Workspace& work, Stage& stage);

}  // namespace ndk::middle

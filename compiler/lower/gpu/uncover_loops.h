#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A reduction group cannot share a loop under a branch, such as one after an early `return`. This
/// if-converts those branches, provided that all of them go and a group then shares a loop.
///
///     if c                    for j in 0:(c ? m : 0)
///       for j in 0:m            s = s + x(i, j)
///         s = s + x(i, j)     if c
///       y(i) = s                y(i) = s
void uncoverLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where both sides of a branch end by storing to one element, stores to it once, after the branch.
/// In a vector that store needs no mask, and it can be non-temporal.
///
///     if c                var y.1 = 0
///       y(i) = a          if c
///     else                  y.1 = a
///       y(i) = b          else
///                           y.1 = b
///                         y(i) = y.1
void joinStores(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Loads the bound of an inner loop before the loop around it, if that one's bounds come from data
/// and it would load the same element in every iteration. `shortenFailingLoops` can then see
/// through both. It takes code that has no checks yet.
///
///     for j in 0:rows       var end = 0
///       end = columns(i)    if 0 < rows: end = columns(i)
///       for k in 0:end      for j in 0:rows
///                             for k in 0:end
void hoistInnerBounds(Workspace& work, Stage& stage);

}  // namespace ndk::middle

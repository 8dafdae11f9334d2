#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Settles the width of each vector loop, now that its code is final. One that has no vector form
/// becomes a serial loop, and the remark on it says why.
///
///     vector for i in 0:n { y(i) = x(i) }      vector for i in 0:n @most_lanes(128) { y(i) = x(i)
///     } vector for i in 0:n { allocate huge }    for i in 0:n { allocate huge }
void checkVectors(Workspace& work, ir::Function& function);

}  // namespace ndk::middle

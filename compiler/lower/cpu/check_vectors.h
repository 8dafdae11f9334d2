#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a serial loop of each vector loop that has no vector form, now that its code is final, and
/// has the remark on it say why.
///
///     vector for i in 0:n      for i in 0:n
///       allocate huge            allocate huge
void checkVectors(Workspace& work, ir::Function& function);

}  // namespace ndk::middle

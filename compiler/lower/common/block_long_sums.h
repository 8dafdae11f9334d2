#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In the code of a thread or a task, makes each loop sum its terms in blocks. The rounding error
/// of adding a block to the total starts the next block, so only that within blocks remains.
///
///     for k in 0:n: s += e      part = 0, total = 0
///                               for done in 0:n:4096:
///                                 for k in done:min(done + 4096, n): part += e
///                                 total, part = total + part, what that sum lost
///                               s += total + part
void sumInBlocks(Workspace& work, Launch& launch);

}  // namespace ndk::middle

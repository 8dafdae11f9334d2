#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// If `Launch::sumsInBlocks`, makes each loop of a thread or a task take the terms of its `float32`
/// variables in blocks. The rounding error of adding a block to the total starts the next block, so
/// only that within blocks remains.
///
///     for j in 0:m    var float32 part = -0.0f, total = -0.0f
///       s = s + e     for done in 0:m:4096
///                       for j in done:min(done + 4096, m)
///                         part = part + e
///                       if 4096 < m - done
///                         float32 next = total + part
///                         part = total - next + part
///                         total = next
///                     s = s + (total + part)
void sumInBlocks(Workspace& work, Launch& launch);

}  // namespace ndk::middle

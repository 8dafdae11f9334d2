#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the schedule's cached loads read tiles in shared memory, which a `CooperativeCopy` fills.
/// In a loop, each thread fetches its part of the next tile into registers before it works on this
/// one. Needs the thread map, and the code of one item.
///
///     y(j, i) = x(i, j)     cooperative_copy
///                             x_tile(copy_row, copy_column) = x(...)
///                             barrier
///                           y(j, i) = x_tile(i in the tile, j in the tile)
void cacheReads(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the scheduled loads read shared memory, which a `CooperativeCopy` fills. In a loop, each
/// thread fetches its part of the next tile into registers before it works on this one.
void cacheReads(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

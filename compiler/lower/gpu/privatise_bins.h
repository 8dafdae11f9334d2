#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the block accumulate into the plan's bins in shared memory, and add them to the output at
/// its end. Where there is room each lane of a warp has its own copy, in its own bank.
void privatiseBins(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

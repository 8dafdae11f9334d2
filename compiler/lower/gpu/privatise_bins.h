#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the block accumulate into the schedule's bins in shared memory, and add them to the output
/// at its end. With 32 copies, each thread of a warp has its own, in its own bank. Needs the code
/// of a thread.
///
///     h(k) += 1     clear h.1; barrier
///                   atomic add h.1(k, thread % 32), 1
///                   barrier
///                   for bin in thread:256:1024
///                     atomic add h(bin), h.1(bin, 0) + ... + h.1(bin, 31)
void privatiseBins(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Numbers the threads and blocks.
void mapThreads(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

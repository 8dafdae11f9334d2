#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out what threads do together: copies, reductions and scans.
void lowerCollectives(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

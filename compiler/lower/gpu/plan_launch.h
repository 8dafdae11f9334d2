#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Chooses the schedule, and says what it is.
void planLaunch(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

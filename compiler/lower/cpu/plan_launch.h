#pragma once

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Chooses the schedule, and says what it is.
void planLaunch(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

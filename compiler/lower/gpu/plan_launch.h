#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Chooses the schedule, within the limits of the target, and describes it in remarks. The stage
/// does not change.
///
///     stage [i in n]        schedule threads=256 shared-bytes=0 resident-blocks=0
///       y(i) = 2 * x(i)       tile threads=256 adjacent=4 repeat=1
///                           stage [i in n] ...
void planLaunch(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out loops several rounds at a time, in order but with their loads from inputs first, so
/// that those can be joined, shared, and on their way together.
void stripLoops(Workspace& work, const std::vector<Strip>& strips, ir::Block& body);

/// `stripLoops`, for the loops that the schedule names.
void stripMine(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

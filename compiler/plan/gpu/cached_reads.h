#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Sets the staging and the tiles of `plan`, if staging pays.
bool planStaging(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule);

}  // namespace ndk::middle

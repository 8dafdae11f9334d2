#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the remarks that tell `explain` of the schedule.
void describe(Workspace& work, const Stage& stage, const GpuSchedule& schedule);

}  // namespace ndk::middle

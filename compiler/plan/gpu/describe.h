#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Says what the plan is, for `explain`.
void describe(Workspace& work, const Stage& stage, const GpuSchedule& schedule);

}  // namespace ndk::middle

#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

GpuSchedule planForGpu(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

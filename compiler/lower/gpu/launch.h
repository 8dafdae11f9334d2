#pragma once

#include <optional>

#include "compiler/lower/common/launch.h"
#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// What the passes from `planLaunch` to `makeGrid` work on.
struct GpuLaunch : Launch {
  GpuSchedule schedule;
  std::optional<ThreadMap> map;  ///< From `mapThreads` until `makeGrid`.
};

/// The stage with the numbering of threads in scope, for printing and verifying.
Stage wholeStageOf(const GpuLaunch& launch);

}  // namespace ndk::middle

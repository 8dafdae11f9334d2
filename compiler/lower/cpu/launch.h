#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/plan/cpu/schedule.h"

namespace ndk::middle {

/// A launch on a CPU, with the choices that `plan-cpu` makes and the later passes carry out.
struct CpuLaunch : Launch {
  CpuSchedule schedule;
};

}  // namespace ndk::middle

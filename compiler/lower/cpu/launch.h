#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/plan/cpu/schedule.h"

namespace ndk::middle {

struct CpuLaunch : Launch {
  CpuSchedule schedule;
};

}  // namespace ndk::middle

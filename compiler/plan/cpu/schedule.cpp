#include "compiler/plan/cpu/schedule.h"

#include <fmt/format.h>

namespace ndk::middle {

using namespace ir;

std::string printSchedule(const CpuSchedule& schedule) {
  return fmt::format("schedule rows={} columns={} vectors={}\n", schedule.rows, schedule.columns,
                     schedule.vectors);
}

}  // namespace ndk::middle

#include "compiler/lower/cpu/plan_launch.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/lower/cpu/task_scan.h"
#include "compiler/plan/cpu/plan.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {

using namespace ir;

void planLaunch(Workspace& work, CpuLaunch& launch) {
  Stage& stage = launch.stage;
  launch.worker = launch.task = work.newIndex("task");
  launch.work = work.itemCount(stage.axes) * typicalWork(work, stage.axes, stage.body) *
                std::max(operationsIn(stage.body) / 8, 1);
  launch.longAtomicSums = work.longAtomicSums;
  launch.sumsInBlocks = hasLongSums(work, stage, [](const Stmt&) { return 1; });
  if (stage.axes.empty()) return;
  const std::optional<CpuSchedule> counting = planCounter(work, stage);
  launch.schedule = counting ? *counting : planForCpu(work, stage);
  describe(work, stage, launch.schedule);
}

}  // namespace ndk::middle

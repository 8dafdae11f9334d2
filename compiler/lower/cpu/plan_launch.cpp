#include "compiler/lower/cpu/plan_launch.h"

#include <utility>

#include "compiler/lower/cpu/reuse_calls.h"
#include "compiler/lower/cpu/vectorise_loops.h"
#include "compiler/plan/cpu/plan.h"
#include "compiler/plan/long_sums.h"
#include "compiler/transform/hoist_counter.h"

namespace ndk::middle {

using namespace ir;

void planLaunch(Workspace& work, CpuLaunch& launch) {
  const Stage& stage = launch.stage;
  launch.worker = launch.task = work.newIndex("task");
  launch.work = estimateCpuWork(work, stage);
  launch.longAtomicSums = work.longAtomicSums;
  launch.sumsInBlocks = hasLongSums(work, stage, [](const Stmt&) { return 1; });
  const auto hoist = [&](Stage& trial) { hoistCounter(work, trial); };
  const auto rewriteLoops = [&](Stage& trial, const CpuSchedule& schedule) {
    CpuLaunch copy{{std::move(trial)}, schedule};
    vectoriseLoops(work, copy);
    reuseCalls(work, copy);
    trial = std::move(copy.stage);
  };

  launch.schedule = planForCpu(work, stage, {hoist, rewriteLoops});
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/plan_launch.h"

#include <algorithm>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/budget.h"
#include "compiler/plan/gpu/describe.h"
#include "compiler/plan/gpu/plan.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// About as many as take the time of the loads and stores of an iteration.
constexpr int kInstructionsPerUnitOfWork = 40;

int threadsSharing(const ReductionGroup& group, const Stmt& loop) {
  const auto isShared = [&](const SharedLoop& shared) {
    return shared.root == loop.results[0] || shared.induction == loop.results[0];
  };
  return loop.kind == StmtKind::For && std::ranges::any_of(group.loops, isShared) ? group.lanes : 1;
}

}  // namespace

void planLaunch(Workspace& work, GpuLaunch& launch) {
  GpuSchedule& schedule = launch.schedule = planForGpu(work, launch.stage);
  fitToTarget(work, launch.stage, schedule);
  describe(work, launch.stage, schedule);
  launch.sumsInBlocks = hasLongSums(
      work, launch.stage, [&](const Stmt& loop) { return threadsSharing(schedule.group, loop); });
  launch.longAtomicSums = work.longAtomicSums;
  const Stage& stage = launch.stage;
  if (work.request.hostVariables == nullptr && work.steps.empty()) return;
  Stmt items = makeLoop(stage.body);
  for (const Dimension& axis : stage.axes) items.results.push_back(axis.index);
  launch.work = work.itemCount(stage.axes) * typicalWork(work, stage.axes, stage.body) *
                std::max(gpuInstructionsPerIteration(items) / kInstructionsPerUnitOfWork, 1);
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/plan_launch.h"

#include <algorithm>

#include "compiler/plan/gpu/describe.h"
#include "compiler/plan/gpu/plan.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

int threadsSharing(const Team& team, const Stmt& loop) {
  const auto isShared = [&](const TeamLoop& shared) {
    return shared.root == loop.results[0] || shared.counter == loop.results[0];
  };
  return loop.kind == StmtKind::For && std::ranges::any_of(team.loops, isShared) ? team.lanes : 1;
}

}  // namespace

void planLaunch(Workspace& work, GpuLaunch& launch) {
  const GpuSchedule& schedule = launch.schedule = planForGpu(work, launch.stage);
  describe(work, launch.stage, schedule);
  launch.sumsInBlocks = hasLongSums(
      work, launch.stage, [&](const Stmt& loop) { return threadsSharing(schedule.team, loop); });
  launch.longAtomicSums = work.longAtomicSums;
  if (!schedule.bins.empty()) launch.item = launch.stage;
}

}  // namespace ndk::middle

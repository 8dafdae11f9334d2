#pragma once

#include <functional>

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Rewrites whose results some choices depend on. The planner runs them on copies of the stage.
struct CpuTrials {
  /// Makes a `GroupScan` of an atomic that hands out places, if it can.
  std::function<void(Stage&)> hoistCounter;
  /// Does to the loops of an item what the schedule says so far.
  std::function<void(Stage&, const CpuSchedule&)> rewriteLoops;
};

/// Makes every choice for `stage`, and remarks on them.
CpuSchedule planForCpu(Workspace& work, const Stage& stage, const CpuTrials& trials);

/// About how much all the items do, from which the runtime judges how many threads to use.
ir::Expr estimateCpuWork(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

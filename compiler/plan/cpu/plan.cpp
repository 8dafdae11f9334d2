#include "compiler/plan/cpu/plan.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/non_temporal.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/plan/cpu/tiles.h"
#include "compiler/plan/cpu/vectors.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Kind = CpuSchedule::Kind;

/// For items that can take their places from a counter a task at a time.
std::optional<CpuSchedule> planCounter(Workspace& work, const Stage& stage,
                                       const CpuTrials& trials) {
  if (!work.assume.isInformed() || !contains(stage.body, StmtKind::Atomic) || stage.isChunked ||
      contains(stage.body, StmtKind::For))
    return std::nullopt;
  Stage trial = stage;
  work.asTrial([&] { trials.hoistCounter(trial); });
  const auto scan = std::ranges::find(trial.body, StmtKind::GroupScan, &Stmt::kind);
  if (scan == trial.body.end() || scan->results.empty() || scan->operands[0].isMutable())
    return std::nullopt;

  const bool isLong = scan - trial.body.begin() >= kLongCountingStatements;
  const Obstacle obstacle = obstacleAcrossItems(work, {stage.axes, {trial.body.begin(), scan}});
  return CpuSchedule{.kind = Kind::Counting,
                     .columns = isLong ? kLongCountingItemsPerTask : kCountingItemsPerTask,
                     .rows = 1,
                     .vectors = obstacle ? 0 : 1,
                     .obstacle = obstacle};
}

void describeTiles(Workspace& work, const Stage& stage, const CpuSchedule& schedule) {
  if (!stage.isMain() || (stage.isChunked && stage.axes.size() == 1)) return;
  const std::string& column = stage.axes.back().index.name();
  const Expr row = schedule.rowAxis;
  const bool isForbidden = schedule.vectors == 0 && !schedule.obstacle;
  work.remark(verdictOnAxis(column, isForbidden ? Remark{Remark::Overridden} : schedule.obstacle));
  if (row && schedule.rows > 1) {
    work.remark({.kind = Remark::TaskTile,
                 .parts = {{.kind = Remark::Along, .subject = row.name(), .count = schedule.rows},
                           {.kind = Remark::Along, .subject = column, .count = schedule.columns}}});
  } else {
    work.remark({.kind = Remark::TaskItems, .count = schedule.columns});
  }
  if (row && schedule.jammedRows > 1)
    work.remark({Remark::JammedRows, SiteId::None, row.name(), schedule.jammedRows});
  if (schedule.blockedLoop)
    work.remark({Remark::BlockedLoop, SiteId::None, schedule.blockedLoop.name(), schedule.depth});
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load && schedule.packed.contains(stmt.results[0]))
      work.remark({Remark::Panel, stmt.site});
  });
}

/// The loops within a scalar item. Unrolling and non-temporal stores depend on how much a loop has
/// left to do once it is rewritten: a softmax's last loop, for one, no longer calls `exp`.
void planLoops(Workspace& work, const Stage& stage, const CpuTrials& trials,
               CpuSchedule& schedule) {
  // Ahead of time, a guard on the length would leave longer rows with the general variant.
  if (schedule.loops.size() > 1 && !work.request.aheadOfTime)
    schedule.reusedResults = kMostReusedResults;
  Stage trial = stage;
  trials.rewriteLoops(trial, schedule);
  const ExprSet original = declaredIn(stage.body);
  forEachStmt(trial.body, [&](const Stmt& loop) {
    if (loop.kind != StmtKind::For || !original.contains(loop.results[0])) return;
    if (loop.isVectorLoop()) {
      const Dimension run{loop.results[0], tripsOf(work, loop)};
      chooseNonTemporalStores(work, trial, loop.body, run, work.itemCount(stage.axes) * run.extent,
                              schedule);
    } else if (isTinyAndScattered(loop.body)) {
      schedule.loops[loop.results[0]] = {.unroll = kScatteredLoopUnroll};
    }
  });
}

}  // namespace

CpuSchedule planForCpu(Workspace& work, const Stage& stage, const CpuTrials& trials) {
  CpuSchedule schedule;
  if (!stage.axes.empty()) {
    const std::optional<CpuSchedule> counting = planCounter(work, stage, trials);
    schedule = counting ? *counting : planTiles(work, stage);
    describeTiles(work, stage, schedule);
  }
  if (schedule.vectors == 0 && contains(stage.body, StmtKind::For)) {
    chooseVectorLoops(work, stage, schedule);
    work.asTrial([&] { planLoops(work, stage, trials, schedule); });
  }
  const bool isInformed = work.assume.isInformed();
  if (!stage.axes.empty() && (schedule.kind == Kind::Plain || schedule.kind == Kind::Transposing)) {
    if (schedule.vectors == 0 && isTinyAndScattered(stage.body))
      schedule.unroll = kScatteredLoopUnroll;
    const auto isVector = [](const auto& entry) { return entry.second.isVector; };
    schedule.peelsEdges = isInformed && std::ranges::none_of(schedule.loops, isVector);
  }
  schedule.prefetches = isInformed && work.tuned("prefetch", 1) != 0;
  return schedule;
}

Expr estimateCpuWork(Workspace& work, const Stage& stage) {
  return work.itemCount(stage.axes) * typicalWork(work, stage.axes, stage.body) *
         std::max(operationsIn(stage.body) / kOperationsPerUnitOfWork, 1);
}

}  // namespace ndk::middle

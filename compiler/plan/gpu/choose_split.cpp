#include "compiler/plan/gpu/choose_split.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/plan.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

const TeamLoop* sharedLoopAt(const GpuSchedule& schedule, const Stmt& root) {
  const auto found = std::ranges::find(schedule.team.loops, root.results[0], &TeamLoop::root);
  return found == schedule.team.loops.end() ? nullptr : &*found;
}

bool mayBeSplit(const GpuSchedule& schedule, const Stmt& root) {
  const TeamLoop* shared = sharedLoopAt(schedule, root);
  if (shared != nullptr) return shared->heldGroups == 0;
  return schedule.staging && schedule.staging->counter == root.results[0];
}

/// More chunks even out the end of a launch, and leave more partial results to be combined.
int chunksPerProcessor(const GpuSchedule& schedule) {
  const int sums = schedule.tiles.empty() ? 1 : schedule.tiles.back().perThread();
  if (schedule.staging) return sums > 4 ? 2 : 8;
  if (!schedule.bins.empty()) return schedule.threads() == kLargestBlock ? 2 : 6;
  return sums >= 8 ? 8 : 32;
}

std::optional<Split> splitAt(Workspace& work, const Stage& stage, const GpuSchedule& schedule,
                             std::size_t at, Expr blocks) {
  const Stmt& root = stage.body[at];
  const TeamLoop* shared = sharedLoopAt(schedule, root);
  const bool isStaged = schedule.staging && schedule.staging->counter == root.results[0];
  const std::int64_t step =
      isStaged ? schedule.staging->depth : std::int64_t{schedule.team.lanes} * shared->adjacent;
  const int perProcessor = tuned(work, stage, "waves", chunksPerProcessor(schedule));
  // With no other axis, the threads that a small team leaves over take chunks of their own.
  const int perBlock =
      stage.axes.empty() ? kBlockThreads / std::min(schedule.team.lanes, kBlockThreads) : 1;
  const Expr wanted = ceilDiv(work.processors() * (perProcessor * perBlock), max(blocks, 1));
  const Expr most = typicalWork(work, stage.axes, {root}) / (step * 8);
  const Expr chunks = max(needsFetch(work.request, most) ? wanted : min(wanted, most), 1);
  const bool isUnknown = !work.assume.isInformed();
  if (!isUnknown &&
      !work.assume.prefer(le(2, chunks) & lt(blocks, work.processors() * (isStaged ? 1 : 4)))) {
    return std::nullopt;
  }
  const Expr counter = isStaged ? root.results[0] : shared->counter;
  if (counter == root.results[0]) return Split{at, counter, chunks, step};
  const Stmt& inner = *loopsIn(stage).at(counter);
  const bool isFixed = isSizeExpr(inner.operands[0]) && isSizeExpr(inner.operands[1]);
  if (isFixed && work.assume.prefer(lt(tripsOf(work, root) * 2, chunks) &
                                    le(step * chunks, tripsOf(work, inner)))) {
    return Split{at, counter, chunks, step};
  }
  return Split{at, root.results[0], chunks, 1};
}

/// Where to split a long loop, if `schedule` would leave the GPU short of blocks.
std::optional<Split> chooseSplit(Workspace& work, const Stage& stage, const GpuSchedule& schedule) {
  if (work.assume.isSmall() || (!work.assume.isInformed() && !stage.isMain())) return std::nullopt;
  Expr blocks = work.integer(1);
  for (std::size_t k = 0; k < stage.axes.size(); ++k) {
    blocks = blocks * ceilDiv(stage.axes[k].extent, schedule.tiles[k].perBlock());
  }
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    if (stage.body[at].kind != StmtKind::For || !mayBeSplit(schedule, stage.body[at])) continue;
    if (!canSplit(work, stage, at)) continue;
    if (const std::optional<Split> split = splitAt(work, stage, schedule, at, blocks)) return split;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Split> chooseGpuSplit(Workspace& work, const Stage& stage,
                                    void (*prepare)(Workspace&, Stage&)) {
  if (stage.role == Role::Tail || !contains(stage.body, StmtKind::For)) return std::nullopt;
  Stage trial = stage;
  std::optional<Split> split = work.asTrial([&] {
    prepare(work, trial);
    return chooseSplit(work, trial, planForGpu(work, trial));
  });
  if (!split) return std::nullopt;
  const Expr root = trial.body[split->statement].results[0];
  const auto same = std::ranges::find_if(stage.body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && stmt.results[0] == root;
  });
  split->statement = static_cast<std::size_t>(same - stage.body.begin());
  if (same == stage.body.end() || !canSplit(work, stage, split->statement)) return std::nullopt;
  return split->counter == root || soleInnerLoop(work, *same) != nullptr ? split : std::nullopt;
}

}  // namespace ndk::middle

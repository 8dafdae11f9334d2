#include "compiler/plan/gpu/choose_split.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/amount_of_work.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/plan.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

const SharedLoop* sharedLoopAt(const GpuSchedule& schedule, const Stmt& root) {
  const auto found = std::ranges::find(schedule.group.loops, root.results[0], &SharedLoop::root);
  return found == schedule.group.loops.end() ? nullptr : &*found;
}

bool isCachedLoop(const GpuSchedule& schedule, const Stmt& root) {
  return schedule.cache && schedule.cache->induction == root.results[0];
}

/// A loop that is written out in registers is short already.
bool mayBeSplit(const GpuSchedule& schedule, const Stmt& root) {
  const SharedLoop* shared = sharedLoopAt(schedule, root);
  return shared != nullptr ? shared->packetsInRegisters == 0 : isCachedLoop(schedule, root);
}

int chunksPerProcessor(const GpuSchedule& schedule) {
  const int sums = schedule.tiles.empty() ? 1 : schedule.tiles.back().perThread();
  if (schedule.cache) return sums > kUsualProductSide ? kChunksOfLargeBlocks : kChunksOfManySums;
  if (!schedule.bins.empty())
    return schedule.threads() == kLargestBlock ? kChunksOfLargeBlocks : kChunksWithBins;
  return sums >= kManySums ? kChunksOfManySums : kChunksOfFewSums;
}

/// How to split the loop at `at`, in a launch that has `blocks` without that.
std::optional<Split> splitAt(Workspace& work, const Stage& stage, const GpuSchedule& schedule,
                             std::size_t at, Expr blocks) {
  const Stmt& root = stage.body[at];
  const SharedLoop* shared = sharedLoopAt(schedule, root);
  const bool isCached = isCachedLoop(schedule, root);
  const std::int64_t step =
      isCached ? schedule.cache->depth : std::int64_t{schedule.group.lanes} * shared->adjacent;
  const int perProcessor = tuned(work, stage, "waves", chunksPerProcessor(schedule));
  // With no other axis, the threads that a small group leaves over take chunks of their own.
  const int perBlock =
      stage.axes.empty() ? kBlockThreads / std::min(schedule.group.lanes, kBlockThreads) : 1;
  const Expr wanted = ceilDiv(work.processors() * (perProcessor * perBlock), max(blocks, 1));
  const bool isShort =
      !isCached && schedule.bins.empty() && stage.isMain() && isLatencyBound(work, stage);
  const Expr most = typicalWork(work, stage.axes, {root}) /
                    (step * (isShort ? work.tuned("chunk_steps", 1) : kFewestStepsPerChunk));
  const Expr chunks = max(needsFetch(work.request, most) ? wanted : min(wanted, most), 1);
  const Expr enough = workToReach(work, isCached ? Occupancy::OneBlockEach : Occupancy::Balanced);
  // A few steps take less time than the stage that would combine the chunks.
  if (work.assume.isInformed() &&
      !work.assume.prefer(
          le(isShort ? work.tuned("fewest_chunks", kFewestStepsPerChunk) : 2, chunks) &
          lt(blocks, enough))) {
    return std::nullopt;
  }
  const Expr induction = isCached ? root.results[0] : shared->induction;
  if (induction == root.results[0]) return Split{at, induction, chunks, step};
  const Stmt& inner = *loopsIn(stage).at(induction);
  const bool isFixed = isSizeExpr(inner.operands[0]) && isSizeExpr(inner.operands[1]);
  if (isFixed && work.assume.prefer(lt(tripsOf(work, root) * kInnerSplitGain, chunks) &
                                    le(step * chunks, tripsOf(work, inner)))) {
    return Split{at, induction, chunks, step};
  }
  return Split{at, root.results[0], chunks, 1};
}

/// A loop that only repeats shared ones would leave its whole length to one group.
std::optional<Split> splitAround(Workspace& work, const Stage& stage, const GpuSchedule& schedule,
                                 std::size_t at, Expr blocks) {
  const Stmt& root = stage.body[at];
  const Expr trips = tripsOf(work, root);
  const auto isShared = [&](const Stmt& inner) {
    return inner.kind == StmtKind::For && sharedLoopAt(schedule, inner) != nullptr;
  };
  if (!anyStmt(root.body, isShared) || needsFetch(work.request, trips) ||
      !work.assume.prefer(lt(blocks, workToReach(work, Occupancy::Balanced)) &
                          le(kFewestStepsPerChunk, trips)))
    return std::nullopt;
  const bool fits = assignedBy(root).empty() ||
                    work.assume.require(le(trips * work.itemCount(stage.axes), kMostIterationSums));
  return fits ? std::optional(Split{at, root.results[0], trips, 1, true}) : std::nullopt;
}

/// Where to split a long loop, if `schedule` would leave the GPU short of blocks.
std::optional<Split> chooseSplit(Workspace& work, const Stage& stage, const GpuSchedule& schedule) {
  if (work.assume.isSmall() || (!work.assume.isInformed() && !stage.isMain())) return std::nullopt;
  Expr blocks = work.integer(1);
  for (std::size_t k = 0; k < stage.axes.size(); ++k) {
    blocks = blocks * ceilDiv(stage.axes[k].extent, schedule.tiles[k].perBlock());
  }
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    const Stmt& loop = stage.body[at];
    if (!canSplit(work, stage, at)) continue;
    const std::optional<Split> split =
        mayBeSplit(schedule, loop)                ? splitAt(work, stage, schedule, at, blocks)
        : sharedLoopAt(schedule, loop) == nullptr ? splitAround(work, stage, schedule, at, blocks)
                                                  : std::nullopt;
    if (split) return split;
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
  return split->induction == root || soleInnerLoop(work, *same) != nullptr ? split : std::nullopt;
}

}  // namespace ndk::middle

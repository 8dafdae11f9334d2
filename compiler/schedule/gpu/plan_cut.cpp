#include <algorithm>

#include "compiler/schedule/device_scalars.h"
#include "compiler/schedule/gpu/plan.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/specialise.h"

namespace ndk::schedule {
namespace {

using namespace ir;

const TeamLoop* sharedLoopAt(const GpuPlan& plan, const Stmt& root) {
  const auto found = std::ranges::find(plan.team.loops, root.results[0], &TeamLoop::root);
  return found == plan.team.loops.end() ? nullptr : &*found;
}

bool mayBeCut(const GpuPlan& plan, const Stmt& root) {
  const TeamLoop* shared = sharedLoopAt(plan, root);
  if (shared != nullptr) return shared->heldGroups == 0;
  return plan.staging && plan.staging->counter == root.results[0];
}

/// More chunks even out the end of a launch, and leave more partial results to be combined.
int chunksPerProcessor(const GpuPlan& plan) {
  const int sums = plan.tiles.empty() ? 1 : plan.tiles.back().perThread();
  if (plan.staging) return sums > 4 ? 2 : 8;
  if (!plan.bins.empty()) return plan.threads() == kLargestBlock ? 2 : 6;
  return sums >= 8 ? 8 : 32;
}

std::optional<Cut> cutAt(Workspace& work, const Nest& nest, const GpuPlan& plan, std::size_t at,
                         Expr blocks) {
  const Stmt& root = nest.body[at];
  const TeamLoop* shared = sharedLoopAt(plan, root);
  const bool isStaged = plan.staging && plan.staging->counter == root.results[0];
  const std::int64_t step =
      isStaged ? plan.staging->depth : std::int64_t{plan.team.lanes} * shared->adjacent;
  const int perProcessor = tuned(work, nest, "waves", chunksPerProcessor(plan));
  // With no other axis, the threads that a small team leaves over take chunks of their own.
  const int perBlock =
      nest.axes.empty() ? kBlockThreads / std::min(plan.team.lanes, kBlockThreads) : 1;
  const Expr wanted = ceilDiv(work.processors() * (perProcessor * perBlock), max(blocks, 1));
  const Expr most = typicalWork(work, nest.axes, {root}) / (step * 8);
  const Expr chunks = max(needsFetch(work.request, most) ? wanted : min(wanted, most), 1);
  const bool isUnknown = !work.assume.isInformed();
  if (!isUnknown &&
      !work.assume.prefer(le(2, chunks) & lt(blocks, work.processors() * (isStaged ? 1 : 4)))) {
    return std::nullopt;
  }
  const Expr counter = isStaged ? root.results[0] : shared->counter;
  if (counter == root.results[0]) return Cut{at, counter, chunks, step};
  const Stmt& inner = *loopsIn(nest).at(counter);
  const bool isFixed = isSizeExpr(inner.operands[0]) && isSizeExpr(inner.operands[1]);
  if (isFixed && work.assume.prefer(lt(tripsOf(work, root) * 2, chunks) &
                                    le(step * chunks, tripsOf(work, inner)))) {
    return Cut{at, counter, chunks, step};
  }
  return Cut{at, root.results[0], chunks, 1};
}

}  // namespace

std::optional<Cut> chooseCut(Workspace& work, const Nest& nest, const GpuPlan& plan) {
  if (work.assume.isSmall() || (!work.assume.isInformed() && !nest.purpose.empty()))
    return std::nullopt;
  Expr blocks = work.integer(1);
  for (std::size_t k = 0; k < nest.axes.size(); ++k) {
    blocks = blocks * ceilDiv(nest.axes[k].extent, plan.tiles[k].perBlock());
  }
  for (std::size_t at = 0; at < nest.body.size(); ++at) {
    if (nest.body[at].kind != StmtKind::For || !mayBeCut(plan, nest.body[at])) continue;
    if (!canCut(work, nest, at)) continue;
    if (const std::optional<Cut> cut = cutAt(work, nest, plan, at, blocks)) return cut;
  }
  return std::nullopt;
}

}  // namespace ndk::schedule

#include "compiler/plan/scans.h"

#include "compiler/analysis/loops.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {

using namespace ir;

std::optional<Split> chooseScanChunks(Workspace& work, const Stage& stage, std::size_t at,
                                      const ScanPlanner& planner) {
  const Stmt& loop = stage.body[at];
  const bool chainsChunks = stage.role == Role::ChainChunks && loop.site == SiteId::None;
  if (chainsChunks || !hasFixedBounds(loop) || !canCutBefore(stage, at) ||
      needsFetch(work.request, tripsOf(work, loop)) ||
      !work.assume.require(lt(0, tripsOf(work, loop))))
    return std::nullopt;
  return planner.chunks(work, stage, at);
}

}  // namespace ndk::middle

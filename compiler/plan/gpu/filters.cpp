#include "compiler/plan/gpu/filters.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {

using namespace ir;

std::vector<Strip> chooseFilterStrips(Workspace& work, const Stage& stage) {
  Traffic traffic(work, stage);
  std::vector<Strip> strips;
  for (const Access& access : traffic.heavy()) {
    if (access.isWrite() || access.loops.empty()) continue;
    const Stmt& loop = *access.loops.back();
    const Expr step = traffic.strideOf(access, loop.results[0]);
    const auto slides = [&](const Dimension& axis) {
      return traffic.strideOf(access, axis.index) == step;
    };
    if (!step || step.is(0) || std::ranges::none_of(stage.axes, slides)) continue;
    if (!isJammable(loop.body) || contains(loop.body, StmtKind::For) ||
        loop.body.size() > kMostFilterStatements)
      continue;
    if (work.assume.prefer(le(workToReach(work, Occupancy::Full), work.itemCount(stage.axes))) &&
        work.assume.prefer(le(kFilterStrip, typicalTrips(work, stage.axes, loop)))) {
      strips.push_back({loop.results[0], kFilterStrip});
    }
  }
  return strips;
}

}  // namespace ndk::middle

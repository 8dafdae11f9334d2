#include "compiler/lower/gpu/strip_mine_filters.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/lower/gpu/strip_mine.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {

using namespace ir;

void stripMineFilters(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  constexpr int kRounds = 8;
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
    if (!isJammable(loop.body) || contains(loop.body, StmtKind::For) || loop.body.size() > 8)
      continue;
    if (work.assume.prefer(le(work.processors() * 2048, work.itemCount(stage.axes))) &&
        work.assume.prefer(le(kRounds, typicalTrips(work, stage.axes, loop)))) {
      strips.push_back({loop.results[0], kRounds});
    }
  }
  if (strips.empty()) return;
  stripLoops(work, strips, stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

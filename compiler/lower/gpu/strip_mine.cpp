#include "compiler/lower/gpu/strip_mine.h"

#include <algorithm>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

void hoistInputLoads(const Workspace& work, Block& block) {
  const ExprSet declared = declaredIn(block);
  const auto isLate = [&](Expr index) { return mentionsAny(index, declared); };
  Block loads, rest;
  for (Stmt& stmt : block) {
    const bool isEarly = stmt.kind == StmtKind::Load &&
                         work[stmt.array].space == Space::Parameter && !work[stmt.array].isOutput &&
                         std::ranges::none_of(stmt.indices, isLate);
    (isEarly ? loads : rest).push_back(std::move(stmt));
  }
  append(loads, std::move(rest));
  block = std::move(loads);
}

}  // namespace

void stripLoops(Workspace& work, const std::vector<Strip>& planned, Block& body) {
  expandStmts(body, [&](Stmt loop, Block& out) {
    const auto strip = loop.kind == StmtKind::For
                           ? std::ranges::find(planned, loop.results[0], &Strip::counter)
                           : planned.end();
    if (strip == planned.end()) return out.push_back(std::move(loop));
    // A loop with a `break` may have more rounds than an `int64` counts. Then none is in a strip.
    const bool isOpenEnded = leavesEarly(loop);
    const Expr begin = loop.operands[0];
    const Expr trips = isOpenEnded ? max(tripsOf(work, loop), 0) : tripsOf(work, loop);
    const Expr strips = trips / strip->rounds, number = work.newIndex("strip");
    Block rounds;
    for (int round = 0; round < strip->rounds; ++round) {
      const Expr counter = begin + number * strip->rounds + round;
      append(rounds, freshCopy(work.context, loop.body, {{strip->counter, counter}}));
    }
    hoistInputLoads(work, rounds);
    out.push_back(makeFor(number, work.integer(0), strips, work.integer(1), std::move(rounds)));
    out.back().unroll = 1;
    out.back().label = loop.label;
    if (!isOpenEnded && work.isMultiple(trips, strip->rounds)) return;
    loop.operands[0] = begin + strips * strip->rounds;
    loop.loopKind = LoopKind::Serial;
    out.push_back(std::move(loop));
  });
}

void stripMine(Workspace& work, GpuLaunch& launch) {
  stripLoops(work, launch.schedule.strips, launch.stage.body);
}

}  // namespace ndk::middle

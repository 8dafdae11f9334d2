#include "compiler/schedule/gpu/strip_loops.h"

#include <algorithm>

#include "compiler/ir/cost.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {

using namespace ir;

namespace {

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
    loop.acrossItems = false;
    out.push_back(std::move(loop));
  });
}

void unrollArithmeticLoops(Block& body) {
  const auto isCheapStep = [](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Assign) return false;
    return stmt.operands[0].depth() <= 4 && costOf(stmt.operands[0]) == Cost::Plain;
  };
  forEachStmt(body, [&](Stmt& loop) {
    if (loop.kind != StmtKind::For || loop.unroll != 0 || loop.body.size() > 8) return;
    ExprSet changing = declaredIn(loop.body);
    changing.insert(loop.results[0]);
    const auto isFixedLoad = [&](const Stmt& stmt) {
      const auto changes = [&](Expr index) { return mentionsAny(index, changing); };
      return stmt.kind == StmtKind::Load && std::ranges::none_of(stmt.indices, changes);
    };
    const auto steps = std::ranges::count_if(loop.body, isCheapStep);
    if (steps + std::ranges::count_if(loop.body, isFixedLoad) == std::ssize(loop.body))
      loop.unroll = steps <= 2 ? 32 : 8;
  });
}

}  // namespace ndk::schedule

#include "compiler/transform/strips.h"

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if `array` may be loaded at the start of a strip. The iterations of a scan share no
/// element.
bool mayLoadEarly(const Workspace& work, const Stmt& loop, ArrayId array) {
  bool isWritten = false;
  return isInput(work[array]) || (loop.isScan && !anyStmt(loop.body, [&](const Stmt& stmt) {
                                    if (!stmt.isAccess() || stmt.array != array) return false;
                                    return (isWritten |= stmt.isWrite()) && !stmt.isWrite();
                                  }));
}

void hoistLoads(const Workspace& work, const Stmt& loop, Block& block) {
  const ExprSet declared = declaredIn(block);
  Block loads, rest;
  for (Stmt& stmt : block) {
    const bool isEarly = stmt.kind == StmtKind::Load && mayLoadEarly(work, loop, stmt.array) &&
                         !mentionsAny(stmt.indices, declared);
    (isEarly ? loads : rest).push_back(std::move(stmt));
  }
  append(loads, std::move(rest));
  block = std::move(loads);
}

}  // namespace

void stripLoops(Workspace& work, const std::vector<Strip>& chosen, Block& body) {
  expandStmts(body, [&](Stmt loop, Block& out) {
    const auto strip = loop.kind == StmtKind::For
                           ? std::ranges::find(chosen, loop.results[0], &Strip::induction)
                           : chosen.end();
    if (strip == chosen.end()) return out.push_back(std::move(loop));
    // A loop with a `break` may have more iterations than an `int64` counts. Then no strip runs.
    const bool isOpenEnded = leavesEarly(loop);
    const Expr begin = loop.operands[0];
    const Expr trips = isOpenEnded ? max(tripsOf(work, loop), 0) : tripsOf(work, loop);
    const Expr strips = trips / strip->iterations, number = work.newIndex("strip");
    Block copies;
    for (int k = 0; k < strip->iterations; ++k) {
      const Expr induction = begin + number * strip->iterations + k;
      append(copies, freshCopy(work.context, loop.body, {{strip->induction, induction}}));
    }
    hoistLoads(work, loop, copies);
    out.push_back(makeFor(number, work.integer(0), strips, work.integer(1), std::move(copies)));
    out.back().unroll = 1;
    out.back().label = loop.label;
    if (!isOpenEnded && work.isMultiple(trips, strip->iterations)) return;
    loop.operands[0] = begin + strips * strip->iterations;
    loop.loopKind = LoopKind::Serial;
    out.push_back(std::move(loop));
  });
}

}  // namespace ndk::middle

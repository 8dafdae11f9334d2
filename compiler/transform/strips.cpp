#include "compiler/transform/strips.h"

#include "compiler/analysis/loops.h"
#include "compiler/transform/load_speculator.h"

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

/// Copies the body of `loop` for each of `inductions`, with the loads first.
Block writeOut(Workspace& work, LoadSpeculator& speculator, const Stmt& loop,
               const std::vector<Expr>& inductions) {
  const ExprSet declared = declaredIn(loop.body);
  const bool mayBeSkipped = std::ranges::any_of(loop.body, jumpsOut);
  Block iteration;
  std::ptrdiff_t early = 0;
  for (Stmt stmt : loop.body) {
    const bool isEarly = stmt.kind == StmtKind::Load && mayLoadEarly(work, loop, stmt.array) &&
                         !mentionsAny(stmt.indices, declared) &&
                         (!mayBeSkipped || speculator.canClamp(stmt));
    if (isEarly && mayBeSkipped) speculator.clamp(stmt);
    iteration.insert(isEarly ? iteration.begin() + early++ : iteration.end(), std::move(stmt));
  }
  Block loads, rest;
  for (const Expr induction : inductions) {
    const Block copy = freshCopy(work.context, iteration, {{loop.results[0], induction}});
    loads.insert(loads.end(), copy.begin(), copy.begin() + early);
    rest.insert(rest.end(), copy.begin() + early, copy.end());
  }
  append(loads, std::move(rest));
  return loads;
}

}  // namespace

void stripLoops(Workspace& work, const std::vector<Strip>& chosen,
                const std::vector<Dimension>& axes, Block& body) {
  LoadSpeculator speculator(work, axes, body);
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
    std::vector<Expr> inductions;
    inductions.reserve(strip->iterations);
    for (int k = 0; k < strip->iterations; ++k)
      inductions.push_back(begin + number * strip->iterations + k);
    Block copies = writeOut(work, speculator, loop, inductions);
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

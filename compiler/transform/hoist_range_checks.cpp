#include "compiler/transform/hoist_range_checks.h"

#include "compiler/analysis/loops.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

void checkBoundsOnce(Workspace& work, Stmt loop, Block& out) {
  const Expr induction = loop.results[0], zero = work.integer(0);
  const bool runsEveryIteration =
      !contains(loop.body, StmtKind::Loop) && !contains(loop.body, StmtKind::Exit);
  ExprMap settled;
  for (const Stmt& check : loop.body) {
    if (check.kind != StmtKind::Assert || check.indices != std::vector{induction}) continue;
    const Expr extent = work[check.array].shape[0], test = isInside(induction, extent);
    if (check.operands[0] != test || !runsEveryIteration) continue;
    if (!settled.emplace(test, work.context.boolean(true)).second) continue;
    const Expr begin = loop.operands[0], end = loop.operands[1];
    const Expr fits = le(0, begin) & le(end, extent);
    Stmt& once = out.emplace_back(check);
    once.operands[0] = fits | le(end, begin);
    once.indices[0] = select(isInside(begin, extent), extent, begin);
    // The clamps change no loop that runs, but show that its induction variable is small.
    loop.operands[0] = define(out, "begin", max(min(begin, extent), 0));
    loop.operands[1] = define(out, "end", max(min(select(fits, end, zero), extent), 0));
  }
  substitute(loop.body, settled);
  out.push_back(std::move(loop));
}

}  // namespace

void hoistRangeChecks(Workspace& work, Stage& stage) {
  if (!anyStmt(stage.body, isRagged)) return;
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (isRagged(stmt)) return checkBoundsOnce(work, std::move(stmt), out);
    out.push_back(std::move(stmt));
  });
  simplify(work, stage.body);
}

}  // namespace ndk::middle

#include "compiler/transform/hoist_inner_bounds.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool boundsInnerLoop(const Block& body, Expr value) {
  return anyStmt(body, [&](const Stmt& inner) {
    return inner.kind == StmtKind::For &&
           std::ranges::any_of(inner.operands, [&](Expr bound) { return mentions(bound, value); });
  });
}

/// The load is made only if the loop runs, since it may be out of range otherwise.
void loadAhead(Workspace& work, const Stmt& loop, Stmt access, Block& out) {
  const Expr result = access.results[0];
  const Expr cell = work.context.mutableVariable(result.name(), result.type());
  const Expr read = access.results[0] = work.context.variable(result.name(), result.type());
  out.push_back(makeLet(cell, work.context.integer(0, cell.type())));
  out.push_back(
      makeIf(lt(loop.operands[0], loop.operands[1]), {std::move(access), makeAssign(cell, read)}));
  out.push_back(makeLet(result, cell));
}

void hoistOutOf(Workspace& work, Stmt& loop, Block& out) {
  const ExprSet changing = changingIn(loop);
  Block rest;
  for (const Stmt& stmt : loop.body) {
    const bool isInvariantLoad = stmt.kind == StmtKind::Load && isInput(work[stmt.array]) &&
                                 !mentionsAny(stmt.indices, changing);
    if (isInvariantLoad && boundsInnerLoop(loop.body, stmt.results[0])) {
      loadAhead(work, loop, stmt, out);
    } else {
      rest.push_back(stmt);
    }
  }
  loop.body = std::move(rest);
}

}  // namespace

void hoistInnerBounds(Workspace& work, Stage& stage) {
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (hasBoundFromData(work, stmt) && contains(stmt.body, StmtKind::For) &&
        !contains(stmt.body, StmtKind::Exit)) {
      hoistOutOf(work, stmt, out);
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace ndk::middle

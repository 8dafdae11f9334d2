#include "compiler/transform/normalise_loops.h"

#include "compiler/analysis/trip_counts.h"

namespace ndk::middle {

using namespace ir;

void normaliseLoops(Workspace& work, Stage& stage) {
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (stmt.kind != StmtKind::For || stmt.operands[2].is(1)) return;
    const Expr begin = stmt.operands[0], step = stmt.operands[2];
    const Expr iteration = work.newIndex(stmt.results[0].name());
    stmt.body.insert(stmt.body.begin(), makeLet(stmt.results[0], begin + iteration * step));
    stmt.results = {iteration};
    stmt.operands = {work.integer(0), countOf(begin, stmt.operands[1], step), work.integer(1)};
  });
}

}  // namespace ndk::middle

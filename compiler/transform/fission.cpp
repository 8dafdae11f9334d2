#include "compiler/transform/fission.h"

#include "compiler/analysis/splitting.h"
#include "compiler/plan/reductions.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {

using namespace ir;

RepeatableStart repeatableStart(Workspace& work, const Stage& stage, std::size_t loop) {
  const std::set<ArrayId> written = arraysWritten(slice(stage.body, 0, loop + 1));
  const auto happensOnce = [&](const Stmt& stmt) {
    return stmt.isWrite() || stmt.kind == StmtKind::Print ||
           (stmt.isAccess() && written.contains(stmt.array));
  };
  TermCounts counts(work, stage);
  RepeatableStart start;
  Block first;
  bool isNeeded = false;
  for (const Stmt& stmt : std::span(stage.body).first(loop)) {
    first.push_back(stmt);
    if (!anyStmt(stmt, happensOnce) && isCheapToRepeat(work, counts, stmt)) {
      start.code.push_back(stmt);
      continue;
    }
    isNeeded = true;
    anyStmt(stmt, [&](const Stmt& inner) {
      if (inner.isLoop() && inner.site != SiteId::None)
        work.remark({Remark::RunsBeforeSplit, inner.site});
      return inner.isLoop();
    });
    for (const Expr variable : stmt.isAccess() ? stmt.results : assignedBy(stmt)) {
      const Element kept = elementForEachItem(work, stage.axes, variable.name(), variable.type());
      first.push_back(makeStore(kept, variable));
      const Expr value = load(work, start.code, kept);
      start.code.push_back(stmt.isAccess() ? makeLet(variable, value)
                                           : makeAssign(variable, value));
    }
  }
  if (isNeeded) start.once = stageLike(work, stage, Role::LoopsBeforeSplit, first);
  return start;
}

Stage stageLike(Workspace& work, const Stage& model, Role role, const Block& body) {
  Stage stage{model.axes, freshCopy(work.context, body), model.when, role};
  simplify(work, stage.body);
  return stage;
}

}  // namespace ndk::middle

#include "compiler/transform/exit_on_failure.h"

#include <set>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/nest_sharing.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/plan/amount_of_work.h"

namespace ndk::middle {

using namespace ir;

void exitOnFailure(Workspace& work, Stage& stage) {
  const Kernel& kernel = work.request.kernel;
  const auto mayFail = [](const UserOperator& one) { return contains(one.body, StmtKind::Assert); };
  if (!contains(stage.body, StmtKind::Assert) && std::ranges::none_of(kernel.operators, mayFail))
    return;
  std::set<SiteId> mustEnd;
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    const bool isAroundNest = stmt.isLoop() && !work.facts.contending.empty() &&
                              !isParallelLoop(work, stmt) && kernel.hasNestIn(stmt);
    if (stmt.kind == StmtKind::Loop || isAroundNest) mustEnd.insert(stmt.site);
  });
  const int item = work.context.freshLabel();
  TermCounts counts(work, stage);
  bool endsAny = false;
  forEachStmt(stage.body, [&](Stmt& stmt) {
    const bool isOpenEnded = stmt.isLoop() && (mustEnd.contains(stmt.site) || jumpsOut(stmt));
    if (!isOpenEnded || isProportionate(work, counts.trips(stmt))) return;
    stmt.label = item;
    endsAny = true;
  });
  // Merely leaving the loop would not do: what follows may be proved safe by its exit condition.
  if (endsAny) stage.body = {makeScope(item, std::move(stage.body))};
}

}  // namespace ndk::middle

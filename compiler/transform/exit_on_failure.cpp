#include "compiler/transform/exit_on_failure.h"

#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/term_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if a loop makes no more rounds than the call has elements in some array.
bool isProportionate(Workspace& work, Expr trips) {
  constexpr int kFewRounds = 1 << 16;
  Expr most = work.integer(kFewRounds);
  for (std::size_t id = 0; id < work.arrays.size(); ++id)
    most = max(most, work.elementCount(static_cast<ArrayId>(id)));
  return trips && work.assume.require(le(trips, most));
}

}  // namespace

void exitOnFailure(Workspace& work, Stage& stage) {
  if (!contains(stage.body, StmtKind::Assert)) return;
  std::set<SiteId> whiles;
  forEachStmt(work.request.kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Loop) whiles.insert(stmt.site);
  });
  const int item = work.context.freshLabel();
  TermCounts counts(work, stage);
  bool endsAny = false;
  forEachStmt(stage.body, [&](Stmt& stmt) {
    const bool isOpenEnded = stmt.isLoop() && (whiles.contains(stmt.site) || jumpsOut(stmt));
    if (!isOpenEnded || isProportionate(work, counts.trips(stmt))) return;
    stmt.label = item;
    endsAny = true;
  });
  // Merely leaving the loop would not do: what follows may be proved safe by its exit condition.
  if (endsAny) stage.body = {makeScope(item, std::move(stage.body))};
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/fold_rows.h"

#include <algorithm>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/transform/partials.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if the loop only reads, and cannot tell a row's end from the start of the next.
bool readsWholeRows(Workspace& work, const Stmt& loop, const Dimension& column) {
  const Dimension row{loop.results[0], loop.operands[1]};
  const ExprSet both{row.index, column.index};
  return std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load) return isContiguousAcross(work, stmt, row, column);
    const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
    return computes && !mentionsAny(stmt.operands[0], both);
  });
}

/// True if the loop needs nothing from the statements before it but its sums: none of their other
/// variables, and nothing that they store.
bool standsAlone(const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const Block before = slice(stage.body, 0, at);
  const std::set<ArrayId> written = arraysWritten(before);
  ExprSet earlier = declaredIn(before);
  for (const Expr sum : assignedBy(loop)) earlier.erase(sum);
  return !anyStmt(loop, [&](const Stmt& stmt) {
    return usesAny(stmt, earlier) || (stmt.isAccess() && written.contains(stmt.array));
  });
}

bool canFold(Workspace& work, const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const Dimension& column = stage.axes.back();
  return canSplit(work, stage, at) && loop.operands[0].is(0) && !assignedBy(loop).empty() &&
         !column.extent.integer() && readsWholeRows(work, loop, column) && standsAlone(stage, at);
}

/// Gives the stage that sums long rows of `count` rows each, and leaves the rest in `stage`.
Stage fold(Workspace& work, Stage& stage, std::size_t at, int count) {
  Stmt& loop = stage.body[at];
  const Expr longRows = tripsOf(work, loop) / count;
  const Expr longRow = work.newIndex(loop.results[0].name());
  const Dimension part{work.newIndex("row"), work.integer(count)};
  Stage first{stage.axes, {}, stage.when};
  first.axes.insert(first.axes.end() - 1, part);

  Partials partials = makePartials(work, examineLoop(work, loop).reducers, first.axes, "partial",
                                   PartialHome::NewVariable);
  first.body = std::move(partials.start);
  Stmt& sums = first.body.emplace_back(loop);
  substitute(sums.body, {{loop.results[0], longRow * count + part.index}});
  sums.results[0] = longRow;
  sums.operands[1] = longRows;
  append(first.body, std::move(partials.store));
  first.body = freshCopy(work.context, first.body);
  simplify(work, first.body);

  work.remark({Remark::FoldedRows, loop.site, {}, count});
  loop.operands[0] = longRows * count;
  loop.loopKind = LoopKind::Serial;
  const Stmt parts = loopOverItems(part, std::move(partials.combine));
  stage.body.insert(stage.body.begin() + static_cast<std::ptrdiff_t>(at),
                    freshCopy(work.context, {parts})[0]);
  stage.role = Role::FoldRows;
  simplify(work, stage.body);
  return first;
}

}  // namespace

std::vector<Stage> foldRows(Workspace& work, Stage stage) {
  // Folding adds an axis, and must leave room for that of a split reduction.
  const bool mayFold = isTunable(work, stage) && stage.isMain() && !stage.axes.empty() &&
                       stage.axes.size() + 2 <= kMaxRank;
  for (std::size_t at = 0; mayFold && at < stage.body.size(); ++at) {
    const int count = canFold(work, stage, at) ? rowsToFold(work, stage, stage.body[at]) : 1;
    if (count == 1 || work.tuned("fold", 1) == 0) continue;
    Stage sums = fold(work, stage, at, count);
    return {std::move(sums), std::move(stage)};
  }
  return {std::move(stage)};
}

}  // namespace ndk::middle

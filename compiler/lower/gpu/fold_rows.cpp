#include "compiler/lower/gpu/fold_rows.h"

#include <algorithm>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With fewer long rows than this, their sums would be a large part of the traffic.
constexpr int kMinLongRows = 64;

/// True if the loop only reads, and cannot tell a row's end from the start of the next.
bool readsWholeRows(Workspace& work, const Stmt& loop, const Dimension& column) {
  const Dimension row{loop.results[0], loop.operands[1]};
  const ExprSet both{row.index, column.index};
  const auto usesEither = [&](Expr expr) { return mentionsAny(expr, both); };
  return std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load) return isContiguousAcross(work, stmt, row, column);
    const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
    return computes && !usesEither(stmt.operands[0]);
  });
}

/// True if the loop needs nothing from the statements before it but its sums.
bool standsAlone(const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  ExprSet earlier =
      declaredIn({stage.body.begin(), stage.body.begin() + static_cast<std::ptrdiff_t>(at)});
  for (const Expr sum : assignedBy(loop)) earlier.erase(sum);
  return !anyStmt(loop, [&](const Stmt& stmt) {
    bool uses = false;
    forEachUse(stmt, [&](Expr use) { uses = uses || mentionsAny(use, earlier); });
    return uses;
  });
}

/// How many rows to take as one; 1 if that gains nothing.
int rowsToFold(Workspace& work, const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const Dimension& column = stage.axes.back();
  if (!canSplit(work, stage, at) || !loop.operands[0].is(0) || assignedBy(loop).empty() ||
      column.extent.integer() || !readsWholeRows(work, loop, column) || !standsAlone(stage, at)) {
    return 1;
  }
  Traffic traffic(work, stage);
  const std::vector<Access> loads = traffic.heavyIn(loop);
  const int width = naturalWidth(traffic, loads, column.index);
  const bool isUnaligned = vectorWidth(work, traffic, loads, column.index, work.integer(0)) < width;
  const ExprMap corner{{loop.results[0], work.integer(0)}, {column.index, work.integer(0)}};
  const auto startsAligned = [&](const Access& access) {
    const int count = std::min(width, 16 / access.bytes);
    return work.isAligned(access.stmt->array, substitute(access.offset, corner), count);
  };
  const bool gains = isUnaligned && std::ranges::all_of(loads, startsAligned);
  return gains && work.assume.prefer(le(kMinLongRows * width, loop.operands[1])) ? width : 1;
}

Stage fold(Workspace& work, Stage& stage, std::size_t at, int count) {
  Stmt& loop = stage.body[at];
  const Expr longRows = tripsOf(work, loop) / count,
             longRow = work.newIndex(loop.results[0].name());
  const Dimension part{work.newIndex("row"), work.integer(count)};
  Stage first{stage.axes, {}, stage.when};
  first.axes.insert(first.axes.end() - 1, part);

  Block stores, gather;
  for (const auto& [sum, combine] : examineLoop(work, loop).reducers) {
    const Element partial = elementForEachItem(work, first.axes, "partial", sum.type());
    first.body.push_back(makeLet(sum, identityOf(work.context, combine, sum.type())));
    stores.push_back(makeStore(partial, sum));
    const Expr value = load(work, gather, partial);
    gather.push_back(makeUpdate(sum, combine, value));
  }
  Stmt& sums = first.body.emplace_back(loop);
  substitute(sums.body, {{loop.results[0], longRow * count + part.index}});
  sums.results[0] = longRow;
  sums.operands[1] = longRows;
  append(first.body, std::move(stores));
  first.body = freshCopy(work.context, first.body);
  simplify(work, first.body);

  work.remark({Remark::FoldedRows, loop.site, {}, count});
  loop.operands[0] = longRows * count;
  loop.loopKind = LoopKind::Serial;
  Stmt parts = loopOverItems(part, std::move(gather));
  stage.body.insert(stage.body.begin() + static_cast<std::ptrdiff_t>(at),
                    freshCopy(work.context, {parts})[0]);
  stage.role = Role::FoldRows;
  simplify(work, stage.body);
  return first;
}

}  // namespace

std::vector<Stage> foldRows(Workspace& work, Stage stage) {
  const bool mayFold = isTunable(work, stage) && stage.isMain() && !stage.axes.empty() &&
                       stage.axes.size() + 2 <= kMaxRank;
  for (std::size_t at = 0; mayFold && at < stage.body.size(); ++at) {
    const int count = rowsToFold(work, stage, at);
    if (count == 1 || work.tuned("fold", 1) == 0) continue;
    Stage sums = fold(work, stage, at, count);
    return {std::move(sums), std::move(stage)};
  }
  return {std::move(stage)};
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/share_nests.h"

#include "compiler/analysis/accumulations.h"
#include "compiler/lower/gpu/item_block.h"
#include "compiler/lower/gpu/shared_locals.h"
#include "compiler/plan/gpu/item_blocks.h"
#include "compiler/plan/locals.h"
#include "compiler/transform/reshape.h"
#include "compiler/transform/updates.h"
#include "compiler/transform/widen_local_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Makes each item keep its own sum for each of `sites`, and gives the stage that adds those up.
Stage separateItemSums(Workspace& work, Stage& stage, const Sites& sites) {
  Stage combining{.axes = stage.axes, .when = stage.when, .role = Role::ItemSums};
  std::vector<Expr> item, extents;
  for (const Dimension& axis : stage.axes) {
    item.push_back(axis.index);
    extents.push_back(axis.extent);
  }
  Block before, after;
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (!contendsAt(stmt, sites)) return;
    const Type type = stmt.operands[0].type();
    const Element own{work.addArray("sum", type, Space::Local, {})};
    const Element kept{work.addArray("item_sum", type, Space::Temporary, extents), item};
    before.push_back(makeAllocate(own.array));
    before.back().isZeroed = false;
    before.push_back(makeStore(own, identityOf(work.context, stmt.combine, type)));
    after.push_back(makeStore(kept, load(work, after, own)));
    const Expr sum = load(work, combining.body, kept);
    combining.body.push_back(movedUpdate(work, stage.axes, elementOf(stmt), stmt.combine, sum));
    stmt.array = own.array;
    stmt.indices.clear();
    stmt.contends = false;
  });
  forEachStmt(combining.body,
              [](Stmt& stmt) { stmt.contends = stmt.kind == StmtKind::Accumulate; });
  stage.body.insert(stage.body.begin(), before.begin(), before.end());
  append(stage.body, std::move(after));
  return combining;
}

}  // namespace

std::vector<Stage> shareNests(Workspace& work, Stage stage) {
  const int threads = anyStmt(stage.body, &Stmt::isOfProduct) ? 0 : threadsPerItem(work, stage);
  if (threads == 0) return {std::move(stage)};
  const Sites repeatable = repeatableSites(work, stage.body, orderedArrays(work, stage.body));
  if (!canReduce(stage, repeatable)) return {std::move(stage)};
  // No thread keeps an element of a shared local in a variable, to sum it in blocks.
  widenSumsThrough(work, work.arrays, stage, [&](const Stmt& loop, const Stmt& update) {
    return !update.target && isAroundNests(work, loop);
  });
  Stage combining = separateItemSums(work, stage, repeatable);

  if (const Expr workers = workersFor(work, stage, threads)) dealItems(work, stage, workers);
  work.remark({.kind = Remark::ItemPerBlock, .count = threads});
  const Dimension thread{work.newIndex("thread"), work.integer(threads)};
  const CommonLocals locals = runOnBlock(work, stage, thread);
  placeSharedLocals(work, stage, locals);
  stage.blockShape.assign(stage.axes.size(), 1);
  stage.blockShape.push_back(threads);
  stage.axes.push_back(thread);
  stage.isCooperative = true;
  if (combining.body.empty()) return {std::move(stage)};
  return {std::move(stage), std::move(combining)};
}

}  // namespace ndk::middle

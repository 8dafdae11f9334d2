#include "compiler/product/loops_as_axes.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/product/bounds.h"
#include "compiler/product/sum_nests.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if the statements of `block` before its last may run for any number of items.
bool hasPlainStart(const Block& block) {
  const Block before = slice(block, 0, block.size() - 1);
  return !hasLoop(before) && !isObservable(before) && isRepeatable(before, block.back());
}

bool endsInBranch(const Block& block) {
  return block.back().kind == StmtKind::If && block.back().otherwise.empty() &&
         !block.back().body.empty();
}

/// Makes an axis of the loop that ends the item, if it has independent iterations with loops.
bool promoteLastLoop(Workspace& work, Stage& stage) {
  if (stage.body.empty()) return false;
  Block* block = &stage.body;
  while (endsInBranch(*block) && hasPlainStart(*block)) block = &block->back().body;
  const Stmt& loop = block->back();
  if (loop.kind != StmtKind::For || stage.axes.size() >= kMaxRank || !hasPlainStart(*block) ||
      std::ranges::none_of(loop.body, hasLongLoop) || !assignedBy(loop).empty() ||
      !examineLoop(work, loop).isParallel())
    return false;
  const auto cover = coverOf(work, loop, stage.axes, work.newIndex(loop.results[0].name()));
  if (!cover || cover->isMostlyIdle) return false;
  Block iteration = cover->iteration(loop);
  block->pop_back();
  append(*block, std::move(iteration));
  stage.axes.push_back(cover->dimension);
  return true;
}

/// Loops and branches, each directly in the last, around one accumulation.
struct UpdateNest {
  std::vector<const Stmt*> loops;
  Block iteration;  ///< Without the loops.
  Stmt update;
};

bool readNest(const Block& block, UpdateNest& nest, Block& out) {
  if (block.empty() || !hasPlainStart(block)) return false;
  out.insert(out.end(), block.begin(), block.end() - 1);
  const Stmt& last = block.back();
  if (last.kind == StmtKind::For) {
    nest.loops.push_back(&last);
    return assignedBy(last).empty() && readNest(last.body, nest, out);
  }
  out.push_back(last);
  if (endsInBranch(block)) {
    out.back().body.clear();
    return readNest(last.body, nest, out.back().body);
  }
  nest.update = last;
  return isOwnUpdate(last) && last.combine == Combine::Add &&
         last.operands[0].type() == computeTypeOf(last.operands[0].type());
}

/// Where the item is such a nest, makes axes of the loops that choose the element.
void sumInnermost(Workspace& work, Stage& stage) {
  UpdateNest nest;
  if (!readNest(stage.body, nest, nest.iteration) ||
      accessesTo(stage.body, nest.update.array).size() != 1 ||
      std::ranges::any_of(nest.loops, [](const Stmt* loop) { return !loop->reorder; }))
    return;
  Dimensions all = stage.axes, axes = stage.axes, depth;
  ExprMap values;
  Expr exists = work.context.boolean(true);
  for (const Stmt* loop : nest.loops) {
    Stmt head = *loop;
    for (Expr& bound : head.operands) bound = substitute(bound, values);
    const auto cover = coverOf(work, head, all, work.newIndex(loop->results[0].name()));
    if (!cover || cover->isMostlyIdle) return;
    values[loop->results[0]] = cover->induction;
    for (const Expr condition : cover->conditions) exists = exists & condition;
    const bool choosesElement = mentionsAny(nest.update.indices, {loop->results[0]});
    (choosesElement ? axes : depth).push_back(all.emplace_back(cover->dimension));
  }
  Element element = elementOf(nest.update);
  for (Expr& index : element.indices) index = work.algebra.canonical(substitute(index, values));
  const auto isAxis = [&](Expr index) {
    return index.isLaunchInvariant() ||
           std::ranges::count(axes, work.algebra.split(index).base, &Dimension::index) != 0;
  };
  const auto isIndex = [&](const Dimension& axis) {
    return mentionsAny(element.indices, {axis.index});
  };
  if (depth.empty() || axes.size() > kMaxRank || !std::ranges::all_of(element.indices, isAxis) ||
      !std::ranges::all_of(axes, isIndex))
    return;

  const Reducer sum{work.context.mutableVariable("sum", nest.update.operands[0].type())};
  Block body = std::move(nest.iteration);
  forEachStmt(body, [&](Stmt& stmt) {
    if (stmt.isWrite()) stmt = sum.fold(stmt.operands[0]);
  });
  substitute(body, values);
  if (!exists.is(1)) body = {makeIf(exists, std::move(body))};
  for (std::size_t k = depth.size(); k-- > 0;) body = {loopOverItems(depth[k], std::move(body))};
  body[0].site = nest.loops[0]->site;
  stage.body = {makeLet(sum.variable, sum.identity()), std::move(body[0]),
                movedUpdate(work, axes, std::move(element), Combine::Add, sum.variable)};
  stage.axes = std::move(axes);
}

}  // namespace

Stage withLoopsAsAxes(Workspace& work, Stage stage) {
  const std::size_t axes = stage.axes.size();
  sumInnermost(work, stage);
  while (promoteLastLoop(work, stage)) {
  }
  if (stage.axes.size() != axes) orderAxes(work, stage);
  return stage;
}

}  // namespace ndk::middle

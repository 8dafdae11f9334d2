#include "compiler/transform/private_copies.h"

#include <map>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// All the copies together have about this many elements, unless one alone has more.
constexpr std::int64_t kElementBudget = 1 << 24;
constexpr std::int64_t kSpareElements = 1 << 16;

/// The copy is flat, so that the worker's dim does not take it past the greatest rank.
Element copyOf(Workspace& work, ArrayId copies, Expr worker, const Element& element) {
  const std::vector<Expr>& shape = work[element.array].shape;
  Expr flat = work.integer(0);
  for (std::size_t dim = 0; dim < shape.size(); ++dim)
    flat = flat * shape[dim] + element.indices[dim];
  return {copies, {worker, flat}, element.site};
}

/// A copy that takes the updates of `share` items is `float64` if its sums may be long.
Type typeOfCopy(Workspace& work, const Stage& stage, ArrayId array, Combine combine, Expr share) {
  const Type type = computeTypeOf(work[array].type);
  if (combine != Combine::Add || partOf(type) != Type::Float32) return type;
  TermCounts counts(work, stage);
  Expr terms = work.integer(0);
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Accumulate || stmt.array != array) return;
    const Expr items = counts.across(stmt, stage.axes);
    terms =
        boundOfSum(terms, boundOfProduct(counts.within(stmt), items ? min(items, share) : share));
  });
  return work.assume.requireOrWish(isShortSum(work, terms)) ? type : doublePrecisionOf(type);
}

Stage clearing(Workspace& work, ArrayId copies, Combine combine) {
  auto [stage, element] = stageOver(work, copies, Role::ClearCopies);
  stage.body = {makeStore(element, identityOf(work.context, combine, work[copies].type))};
  return stage;
}

Stage combining(Workspace& work, ArrayId array, ArrayId copies, Combine combine) {
  auto [stage, element] = stageOver(work, array, Role::CombineCopies);
  const Dimension worker{work.newIndex("worker"), work[copies].shape[0]};
  const Expr sum = work.context.mutableVariable(work[array].name, work[copies].type);
  Block gather;
  const Expr value = load(work, gather, copyOf(work, copies, worker.index, element));
  gather.push_back(makeUpdate(sum, combine, value));
  stage.body = {makeLet(sum, identityOf(work.context, combine, sum.type())),
                loopOverItems(worker, std::move(gather)), makeAccumulate(element, combine, sum)};
  return stage;
}

}  // namespace

std::vector<Stage> privatise(Workspace& work, Stage stage,
                             const std::function<bool(const Stmt&)>& isChosen) {
  const auto isCopied = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Accumulate && stmt.contends && isChosen(stmt);
  };
  std::map<std::pair<ArrayId, Combine>, ArrayId> copies;
  Expr elements = work.integer(1);
  forEachStmt(std::as_const(stage.body), [&](const Stmt& stmt) {
    if (isCopied(stmt) && copies.try_emplace({stmt.array, stmt.combine}).second) {
      elements = elements + work.elementCount(stmt.array);
    }
  });
  const Expr items = work.itemCount(stage.axes);
  // Several small copies for each thread let the quicker threads help the others.
  const Expr spares = min(kSpareElements / elements, 3);
  const Expr wanted = work.isGpu() ? work.processors() * 256
                                   : max(min(work.processors() * (spares + 1), items / elements),
                                         items / max(elements * 64, 65536));
  const Dimension worker{work.newIndex("worker"),
                         max(min(min(kElementBudget / elements, wanted), items), 1)};
  const Expr share = ceilDiv(items, worker.extent);

  std::vector<Stage> stages, after;
  for (auto& [key, id] : copies) {
    const auto [array, combine] = key;
    id =
        work.addArray("private_" + work[array].name, typeOfCopy(work, stage, array, combine, share),
                      Space::Temporary, {worker.extent, work.elementCount(array)});
    stages.push_back(clearing(work, id, combine));
    after.push_back(combining(work, array, id, combine));
  }
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (!isCopied(stmt)) return;
    work.remark({Remark::PrivateCopies, stmt.site});
    const ArrayId own = copies.at({stmt.array, stmt.combine});
    stmt = makeAccumulate(copyOf(work, own, worker.index, elementOf(stmt)), stmt.combine,
                          convert(stmt.operands[0], work[own].type));
  });

  orderAxes(work, stage);
  mergeAllAxes(work, stage.axes, stage.body);
  const Expr item = stage.axes.empty() ? work.newIndex("item") : stage.axes[0].index;
  const Expr first = worker.index * share;
  stage.body = {
      makeFor(item, first, min(first + share, items), work.integer(1), std::move(stage.body))};
  stage.axes = {worker};
  stages.push_back(std::move(stage));
  append(stages, std::move(after));
  return stages;
}

}  // namespace ndk::middle

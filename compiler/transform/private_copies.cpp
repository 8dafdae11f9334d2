#include "compiler/transform/private_copies.h"

#include <map>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/long_sums.h"
#include "compiler/plan/reductions.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/partials.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Makes `worker` the only axis. Each takes the next `share` of the `items`, in order.
void dealItems(Workspace& work, Stage& stage, const Dimension& worker, Expr share, Expr items) {
  mergeAllAxes(work, stage.axes, stage.body);
  const Expr item = stage.axes.empty() ? work.newIndex("item") : stage.axes[0].index;
  const Expr first = worker.index * share;
  stage.body = {
      makeFor(item, first, min(first + share, items), work.integer(1), std::move(stage.body))};
  stage.axes = {worker};
}

}  // namespace

Expr flatIndexOf(Workspace& work, const Element& element) {
  const std::vector<Expr>& shape = work[element.array].shape;
  Expr flat = work.integer(0);
  for (std::size_t dim = 0; dim < shape.size(); ++dim)
    flat = flat * shape[dim] + element.indices[dim];
  return flat;
}

Copies copiesOf(Workspace& work, ArrayId array, const Reducer& reducer, Expr workers) {
  const std::string name = "private_" + work[array].name;
  const std::vector<Dimension> axes{{work.newIndex("i0"), workers},
                                    {work.newIndex("i1"), work.elementCount(array)}};
  Partials partials = makePartials(work, {reducer}, axes, name, PartialHome::Buffer);

  auto [combining, element] = stageOver(work, array, Role::CombineCopies);
  const Dimension worker{work.newIndex("worker"), workers};
  substitute(partials.combine,
             {{axes[0].index, worker.index}, {axes[1].index, flatIndexOf(work, element)}});
  combining.body = declareReducers({reducer});
  append(combining.body, {loopOverItems(worker, std::move(partials.combine)),
                          makeAccumulate(element, reducer.combine, reducer.variable)});
  return {partials.buffers[0],
          {axes, std::move(partials.start), {}, Role::ClearCopies, name},
          std::move(combining)};
}

bool keepsApart(Workspace& work, const Stage& stage, Expr axis,
                const std::function<bool(const Stmt&)>& isCopied) {
  std::map<ArrayId, std::vector<const Stmt*>> updates;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (isCopied(stmt)) updates[stmt.array].push_back(&stmt);
  });
  ExprSet changing = declaredIn(stage.body);
  for (const Dimension& each : stage.axes) changing.insert(each.index);
  return std::ranges::all_of(
      updates, [&](const auto& entry) { return areSeparate(work, entry.second, axis, changing); });
}

std::vector<Stage> makePrivateCopies(Workspace& work, Stage stage,
                                     const std::function<bool(const Stmt&)>& isCopied) {
  std::map<std::pair<ArrayId, Combine>, ArrayId> buffers;
  Expr elements = work.integer(1);
  forEachStmt(std::as_const(stage.body), [&](const Stmt& stmt) {
    if (isCopied(stmt) && buffers.try_emplace({stmt.array, stmt.combine}).second)
      elements = elements + work.elementCount(stmt.array);
  });
  // Items that never meet can share a copy, so a GPU keeps their threads.
  std::vector<Dimension> kept, dealt;
  orderAxes(work, stage);
  for (const Dimension& axis : stage.axes) {
    const bool isKept =
        work.isGpu() && kept.size() + 1 < kMaxRank && keepsApart(work, stage, axis.index, isCopied);
    (isKept ? kept : dealt).push_back(axis);
  }
  const Expr items = work.itemCount(dealt);
  const Dimension worker{work.newIndex("worker"),
                         workersForCopies(work, items, elements, work.itemCount(kept))};
  const Expr share = ceilDiv(items, worker.extent);

  std::vector<Stage> stages, after;
  for (auto& [key, buffer] : buffers) {
    const auto [array, combine] = key;
    const Type type = typeOfCopy(work, stage, array, combine, share);
    const Reducer reducer{work.context.mutableVariable(work[array].name, type), combine};
    Copies copies = copiesOf(work, array, reducer, worker.extent);
    buffer = copies.buffer;
    stages.push_back(std::move(copies.clearing));
    after.push_back(std::move(copies.combining));
  }
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (!isCopied(stmt)) return;
    work.remark({Remark::PrivateCopies, stmt.site});
    const ArrayId buffer = buffers.at({stmt.array, stmt.combine});
    stmt = makeAccumulate({buffer, {worker.index, flatIndexOf(work, elementOf(stmt))}, stmt.site},
                          stmt.combine, convert(stmt.operands[0], work[buffer].type));
  });
  stage.axes = std::move(dealt);
  dealItems(work, stage, worker, share, items);
  stage.axes.insert(stage.axes.end(), kept.begin(), kept.end());
  stages.push_back(std::move(stage));
  append(stages, std::move(after));
  return stages;
}

}  // namespace ndk::middle

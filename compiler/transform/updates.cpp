#include "compiler/transform/updates.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"

namespace ndk::middle {

using namespace ir;

bool isOwnUpdate(const Stmt& stmt) { return stmt.kind == StmtKind::Accumulate && !stmt.contends; }

std::vector<const Stmt*> accessesTo(const Block& block, ArrayId array) {
  std::vector<const Stmt*> accesses;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isAccess() && stmt.array == array) accesses.push_back(&stmt);
  });
  return accesses;
}

bool isDividedAmongItems(Workspace& work, const Stage& stage, ArrayId array) {
  ExprSet changing = declaredIn(stage.body);
  for (const Dimension& axis : stage.axes) changing.insert(axis.index);
  const std::vector<const Stmt*> accesses = accessesTo(stage.body, array);
  return std::ranges::all_of(stage.axes, [&](const Dimension& axis) {
    return areSeparate(work, accesses, axis.index, changing);
  });
}

Expr updated(const Stmt& update, Expr old) {
  const Expr operand = update.operands[0];
  return convert(combined(update.combine, convert(old, operand.type()), operand), old.type());
}

Stmt movedUpdate(Workspace& work, const std::vector<Dimension>& axes, Element element,
                 Combine combine, Expr value) {
  Expr exists = work.context.boolean(true);
  for (std::size_t dim = 0; dim < element.indices.size(); ++dim) {
    const Expr index = element.indices[dim], extent = work[element.array].shape[dim];
    if (!isAlwaysInside(work, axes, index, extent))
      exists = exists & le(0, index) & lt(index, extent);
  }
  Stmt update = makeAccumulate(std::move(element), combine, value);
  return exists.is(1) ? update : makeIf(exists, {update});
}

bool startFromInitialValue(Workspace& work, Stage& stage, ArrayId id) {
  const Array& array = work[id];
  const auto update = std::ranges::find_if(
      stage.body, [&](const Stmt& stmt) { return isOwnUpdate(stmt) && stmt.array == id; });
  if (update == stage.body.end() || accessesTo(stage.body, id).size() != 1) return false;
  std::vector<Dimension> unused = stage.axes;
  for (std::size_t dim = 0; dim < array.shape.size(); ++dim) {
    if (array.shape[dim].is(1)) continue;
    const auto axis = std::ranges::find(unused, update->indices[dim], &Dimension::index);
    if (axis == unused.end() || !work.assume.require(eq(axis->extent, array.shape[dim])))
      return false;
    unused.erase(axis);
  }
  if (!unused.empty()) return false;
  work.remark({Remark::FoldedFill, update->site});
  *update = makeStore(elementOf(*update), updated(*update, array.initial));
  return true;
}

}  // namespace ndk::middle

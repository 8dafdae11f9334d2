#include "compiler/transform/order_user_updates.h"

#include <ranges>

#include "compiler/analysis/loops.h"
#include "compiler/ir/user_operators.h"
#include "compiler/plan/axis_order.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if the updates in `body` that may meet touch other elements for each value of `index`.
bool keepsApart(Workspace& work, const Block& body, Expr index, const ExprSet& changing) {
  std::map<ArrayId, std::vector<const Stmt*>> updates;
  bool wraps = false;
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.combine != Combine::User || (!stmt.contends && !work.facts[stmt.site].contendsInNest))
      return;
    updates[stmt.array].push_back(&stmt);
    wraps |= !work.request.kernel.modesOf(stmt).boundary.empty();
  });
  return !wraps && std::ranges::all_of(updates, [&](const auto& entry) {
    return areSeparate(work, entry.second, index, changing);
  });
}

}  // namespace

void orderUserUpdates(Workspace& work, Stage& stage) {
  if (!anyStmt(stage.body, [](const Stmt& stmt) { return stmt.combine == Combine::User; })) return;
  ExprSet changing = declaredIn(stage.body);
  for (const Dimension& axis : stage.axes) changing.insert(axis.index);
  forEachStmt(stage.body, [&](Stmt& loop) {
    if (work.request.kernel.nestOf(loop) == 0 ||
        keepsApart(work, loop.body, loop.results[0], changing))
      return;
    work.facts[loop.site].axis->role = safety::AxisRole::ThreadLoop;
    loop.reorder = true;
  });
  const bool contends = anyStmt(
      stage.body, [](const Stmt& stmt) { return stmt.combine == Combine::User && stmt.contends; });
  for (const auto& [index, extent] :
       (contends ? axesInMemoryOrder(work, stage) : std::vector<Dimension>()) |
           std::views::reverse) {
    if (keepsApart(work, stage.body, index, changing)) continue;
    std::erase_if(stage.axes, [&](const Dimension& axis) { return axis.index == index; });
    stage.body = {makeFor(index, work.integer(0), extent, work.integer(1), std::move(stage.body))};
    stage.body[0].reorder = true;
    stage.blockShape.clear();
  }
  expandUserUpdates(work.operators, stage.body);
}

void inlineUserOperators(Workspace& work, Stage& stage) {
  if (!contains(stage.body, StmtKind::Apply)) return;
  inlineOperators(work.context, work.operators, stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

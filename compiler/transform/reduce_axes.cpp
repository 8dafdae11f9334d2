#include "compiler/transform/reduce_axes.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/reductions.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/partials.h"
#include "compiler/transform/reshape.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each of `reducers` stands in for the element at the same position.
struct Sums {
  std::vector<Reducer> reducers;
  std::vector<Element> elements;
};

/// The variable that stands in for the element of `update`, which is added if it is new.
Expr variableFor(Workspace& work, Sums& sums, const Stmt& update) {
  for (std::size_t k = 0; k < sums.elements.size(); ++k) {
    if (sums.elements[k].array == update.array && sums.elements[k].indices == update.indices &&
        sums.reducers[k].combine == update.combine)
      return sums.reducers[k].variable;
  }
  const Expr variable =
      work.context.mutableVariable(work[update.array].name, update.operands[0].type());
  sums.reducers.push_back({variable, update.combine});
  sums.elements.push_back(elementOf(update));
  return variable;
}

/// Redirects the accumulations at `sites` into one variable for each element.
Sums sumInVariables(Workspace& work, Block& body, const Sites& sites) {
  Sums sums;
  forEachStmt(body, [&](Stmt& stmt) {
    if (!contendsAt(stmt, sites)) return;
    work.remark({Remark::ReductionTree, stmt.site});
    stmt = makeUpdate(variableFor(work, sums, stmt), stmt.combine, stmt.operands[0]);
  });
  return sums;
}

/// Makes each item of `stage` store its own sums, and gives the stage that reduces those.
Stage storeItemSums(Workspace& work, Stage& stage, const std::vector<Reducer>& reducers) {
  Partials partials =
      makePartials(work, reducers, stage.axes, "item_sum", PartialHome::NewVariable);
  stage.body.insert(stage.body.begin(), partials.start.begin(), partials.start.end());
  append(stage.body, std::move(partials.store));
  simplify(work, stage.body);
  return {stage.axes, std::move(partials.combine), stage.when, Role::ItemSums};
}

Block loopsOver(Workspace& work, std::vector<Dimension> axes, Block body) {
  mergeFreeAxes(work, axes, body);
  const std::size_t most = loopsForAxes(work, axes);
  while (axes.size() > most) mergeAxes(work, axes, 0, body);
  for (std::size_t k = axes.size(); k-- > 0;) body = {loopOverItems(axes[k], std::move(body))};
  return body;
}

}  // namespace

std::vector<Stage> reduceAxes(Workspace& work, Stage stage, const Sites& sites) {
  orderAxes(work, stage);
  const auto [reducers, elements] = sumInVariables(work, stage.body, sites);
  std::vector<Dimension> kept, reduced;
  for (const Dimension& axis : stage.axes) {
    const auto isIndex = [&](Expr index) { return mentions(index, axis.index); };
    const bool isKept = !elements.empty() && std::ranges::any_of(elements[0].indices, isIndex);
    (isKept ? kept : reduced).push_back(axis);
  }
  std::vector<Stage> stages;
  if (!reducers.empty() && !reduced.empty() && hasLongItems(work, stage, kept)) {
    Stage combining = storeItemSums(work, stage, reducers);
    stages.push_back(std::exchange(stage, std::move(combining)));
  }
  Block body = declareReducers(reducers);
  append(body, loopsOver(work, std::move(reduced), std::move(stage.body)));
  for (std::size_t k = 0; k < reducers.size(); ++k)
    body.push_back(movedUpdate(work, kept, elements[k], reducers[k].combine, reducers[k].variable));
  stage.axes = std::move(kept);
  stage.body = std::move(body);
  simplify(work, stage.body);
  stages.push_back(std::move(stage));
  return stages;
}

}  // namespace ndk::middle

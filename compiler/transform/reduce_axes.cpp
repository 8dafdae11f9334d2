#include "compiler/transform/reduce_axes.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/reshape.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Sites = std::set<SiteId>;

bool isAt(const Stmt& stmt, const Sites& sites) {
  return stmt.kind == StmtKind::Accumulate && stmt.contends && sites.contains(stmt.site);
}

struct Sum {
  Element element;
  Combine combine;
  Expr variable;
};

/// Redirects the accumulations at `sites` into one variable for each element.
std::vector<Sum> sumInVariables(Workspace& work, Block& body, const Sites& sites) {
  std::vector<Sum> sums;
  forEachStmt(body, [&](Stmt& stmt) {
    if (!isAt(stmt, sites)) return;
    auto sum = std::ranges::find_if(sums, [&](const Sum& other) {
      return other.element.array == stmt.array && other.element.indices == stmt.indices &&
             other.combine == stmt.combine;
    });
    if (sum == sums.end()) {
      const Expr variable =
          work.context.mutableVariable(work[stmt.array].name, stmt.operands[0].type());
      sum = sums.insert(sum, {elementOf(stmt), stmt.combine, variable});
    }
    work.remark({Remark::ReductionTree, stmt.site});
    stmt = makeUpdate(sum->variable, stmt.combine, stmt.operands[0]);
  });
  return sums;
}

Block declarations(Workspace& work, const std::vector<Sum>& sums) {
  Block out;
  for (const Sum& sum : sums) {
    out.push_back(
        makeLet(sum.variable, identityOf(work.context, sum.combine, sum.variable.type())));
  }
  return out;
}

/// True if there are plenty of items, and their loops only stream through memory side by side.
bool needsNoPlanning(Workspace& work, const Stage& stage) {
  Traffic traffic(work, stage);
  const auto isUnitStride = [&](const Access& access) {
    const auto movesIt = [&](const Dimension& axis) { return traffic.moves(access, axis.index); };
    return traffic.denseStride(access, stage.axes.back().index) == 1 &&
           std::ranges::all_of(stage.axes, movesIt);
  };
  return std::ranges::all_of(traffic.heavy(), isUnitStride) &&
         work.assume.prefer(le(work.processors() * 16384, work.itemCount(stage.axes)));
}

/// An item with long loops of its own is best left an item, so that those loops can be planned for.
bool hasLongItems(Workspace& work, const Stage& stage, const std::vector<Dimension>& kept) {
  return contains(stage.body, StmtKind::For) &&
         work.assume.prefer(le(64, typicalWork(work, stage.axes, stage.body))) &&
         work.assume.prefer(le(work.itemCount(kept), 1024)) && !needsNoPlanning(work, stage) &&
         work.assume.require(le(work.itemCount(stage.axes), 1 << 26));
}

/// Makes each item of `stage` store its own sums, and gives the stage that reduces those.
Stage storeItemSums(Workspace& work, Stage& stage, const std::vector<Sum>& sums) {
  Stage gather{stage.axes, {}, stage.when, Role::ItemSums};
  Block body = declarations(work, sums);
  append(body, std::move(stage.body));
  for (const Sum& sum : sums) {
    const Element own = elementForEachItem(work, stage.axes, "item_sum", sum.variable.type());
    body.push_back(makeStore(own, sum.variable));
    const Expr value = load(work, gather.body, own);
    gather.body.push_back(makeUpdate(sum.variable, sum.combine, value));
  }
  stage.body = std::move(body);
  simplify(work, stage.body);
  return gather;
}

/// Leaves at most two loops: the one that runs through memory, and one for all the others.
Block loopsOver(Workspace& work, std::vector<Dimension> axes, Block body) {
  mergeFreeAxes(work, axes, body);
  const std::size_t most = work.assume.isInformed() ? 2 : 1;
  while (axes.size() > most) mergeAxes(work, axes, 0, body);
  const bool isThin = axes.size() == 2 && axes[1].extent.integer() > 4;
  if (isThin) mergeAxes(work, axes, 0, body);
  for (std::size_t k = axes.size(); k-- > 0;) body = {loopOverItems(axes[k], std::move(body))};
  return body;
}

}  // namespace

bool canReduce(const Stage& stage, const Sites& sites) {
  const ExprSet changing = declaredIn(stage.body);
  return !anyStmt(stage.body, [&](const Stmt& stmt) {
    return isAt(stmt, sites) &&
           std::ranges::any_of(stmt.indices, [&](Expr i) { return mentionsAny(i, changing); });
  });
}

std::vector<Stage> reduce(Workspace& work, Stage stage, const Sites& sites) {
  orderAxes(work, stage);
  const std::vector<Sum> sums = sumInVariables(work, stage.body, sites);
  std::vector<Dimension> kept, reduced;
  for (const Dimension& axis : stage.axes) {
    const auto isIndex = [&](Expr index) { return mentions(index, axis.index); };
    const bool isKept = !sums.empty() && std::ranges::any_of(sums[0].element.indices, isIndex);
    (isKept ? kept : reduced).push_back(axis);
  }
  std::vector<Stage> stages;
  if (!sums.empty() && !reduced.empty() && hasLongItems(work, stage, kept)) {
    Stage gather = storeItemSums(work, stage, sums);
    stages.push_back(std::exchange(stage, std::move(gather)));
  }
  Block body = declarations(work, sums);
  append(body, loopsOver(work, std::move(reduced), std::move(stage.body)));
  for (const Sum& sum : sums) {
    body.push_back(movedUpdate(work, kept, sum.element, sum.combine, sum.variable));
  }
  stage.axes = std::move(kept);
  stage.body = std::move(body);
  simplify(work, stage.body);
  stages.push_back(std::move(stage));
  return stages;
}

}  // namespace ndk::middle

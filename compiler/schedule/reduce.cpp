#include "compiler/schedule/reduce.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/reshape.h"
#include "compiler/schedule/specialise.h"
#include "compiler/schedule/traffic.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using Sites = std::set<SiteId>;

bool isAt(const Stmt& stmt, const Sites& sites) {
  return stmt.kind == StmtKind::Accumulate && stmt.acrossItems && sites.contains(stmt.site);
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
    work.remark(stmt.site, "accumulated by a reduction tree, in a fixed order and without atomics");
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
bool needsNoPlanning(Workspace& work, const Nest& nest) {
  Traffic traffic(work, nest);
  const auto streams = [&](const Stream& stream) {
    const auto movesIt = [&](const Dimension& axis) { return traffic.moves(stream, axis.index); };
    return traffic.denseSlope(stream, nest.axes.back().index) == 1 &&
           std::ranges::all_of(nest.axes, movesIt);
  };
  return std::ranges::all_of(traffic.heavy(), streams) &&
         work.assume.prefer(le(work.processors() * 16384, work.itemCount(nest.axes)));
}

/// An item with long loops of its own is best left an item, so that those loops can be planned for.
bool hasLongItems(Workspace& work, const Nest& nest, const std::vector<Dimension>& kept) {
  return contains(nest.body, StmtKind::For) &&
         work.assume.prefer(le(64, typicalWork(work, nest.axes, nest.body))) &&
         work.assume.prefer(le(work.itemCount(kept), 1024)) && !needsNoPlanning(work, nest) &&
         work.assume.require(le(work.itemCount(nest.axes), 1 << 26));
}

/// Makes each item of `nest` store its own sums, and gives the nest that reduces those.
Nest storeItemSums(Workspace& work, Nest& nest, const std::vector<Sum>& sums) {
  Nest gather{nest.axes, {}, "reducing the items' sums", nest.when};
  Block body = declarations(work, sums);
  append(body, std::move(nest.body));
  for (const Sum& sum : sums) {
    const Element own = elementForEachItem(work, nest.axes, "item_sum", sum.variable.type());
    body.push_back(makeStore(own, sum.variable));
    const Expr value = load(work, gather.body, own);
    gather.body.push_back(makeUpdate(sum.variable, sum.combine, value));
  }
  nest.body = std::move(body);
  tidy(work, nest.body);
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

bool canReduce(const Nest& nest, const Sites& sites) {
  const ExprSet changing = declaredIn(nest.body);
  return !anyStmt(nest.body, [&](const Stmt& stmt) {
    return isAt(stmt, sites) &&
           std::ranges::any_of(stmt.indices, [&](Expr i) { return mentionsAny(i, changing); });
  });
}

std::vector<Nest> reduce(Workspace& work, Nest nest, const Sites& sites) {
  orderAxes(work, nest);
  const std::vector<Sum> sums = sumInVariables(work, nest.body, sites);
  std::vector<Dimension> kept, reduced;
  for (const Dimension& axis : nest.axes) {
    const auto isIndex = [&](Expr index) { return mentions(index, axis.index); };
    const bool isKept = !sums.empty() && std::ranges::any_of(sums[0].element.indices, isIndex);
    (isKept ? kept : reduced).push_back(axis);
  }
  std::vector<Nest> nests;
  if (!sums.empty() && !reduced.empty() && hasLongItems(work, nest, kept)) {
    Nest gather = storeItemSums(work, nest, sums);
    nests.push_back(std::exchange(nest, std::move(gather)));
  }
  Block body = declarations(work, sums);
  append(body, loopsOver(work, std::move(reduced), std::move(nest.body)));
  for (const Sum& sum : sums) {
    body.push_back(movedUpdate(work, kept, sum.element, sum.combine, sum.variable));
  }
  nest.axes = std::move(kept);
  nest.body = std::move(body);
  tidy(work, nest.body);
  nests.push_back(std::move(nest));
  return nests;
}

}  // namespace ndk::schedule

#include "compiler/schedule/private_copies.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "compiler/schedule/loops.h"
#include "compiler/schedule/reshape.h"
#include "compiler/schedule/term_counts.h"

namespace ndk::schedule {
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
Type typeOfCopy(Workspace& work, const Nest& nest, ArrayId array, Combine combine, Expr share) {
  const Type type = computeTypeOf(work[array].type);
  if (combine != Combine::Add || partOf(type) != Type::Float32) return type;
  TermCounts counts(work, nest);
  Expr terms = work.integer(0);
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Accumulate || stmt.array != array) return;
    const Expr items = counts.across(stmt, nest.axes);
    terms =
        boundOfSum(terms, boundOfProduct(counts.within(stmt), items ? min(items, share) : share));
  });
  return work.assume.requireOrWish(isShortSum(work, terms)) ? type : doublePrecisionOf(type);
}

Nest clearing(Workspace& work, ArrayId copies, Combine combine) {
  auto [nest, element] = nestOver(work, copies, "clearing the private copies");
  nest.body = {makeStore(element, identityOf(work.context, combine, work[copies].type))};
  return nest;
}

Nest combining(Workspace& work, ArrayId array, ArrayId copies, Combine combine) {
  auto [nest, element] =
      nestOver(work, array, "combining the private copies of " + work[array].name);
  const Dimension worker{work.newIndex("worker"), work[copies].shape[0]};
  const Expr sum = work.context.mutableVariable(work[array].name, work[copies].type);
  Block gather;
  const Expr value = load(work, gather, copyOf(work, copies, worker.index, element));
  gather.push_back(makeUpdate(sum, combine, value));
  nest.body = {makeLet(sum, identityOf(work.context, combine, sum.type())),
               loopOverItems(worker, std::move(gather)), makeAccumulate(element, combine, sum)};
  return nest;
}

}  // namespace

std::pair<Nest, Element> nestOver(Workspace& work, ArrayId array, std::string purpose) {
  Nest nest{.purpose = std::move(purpose)};
  Element element{array};
  for (const Expr extent : work[array].shape) {
    nest.axes.push_back({work.newIndex(fmt::format("i{}", nest.axes.size())), extent});
    element.indices.push_back(nest.axes.back().index);
  }
  return {std::move(nest), std::move(element)};
}

std::vector<Nest> privatise(Workspace& work, Nest nest,
                            const std::function<bool(const Stmt&)>& isChosen) {
  const auto isCopied = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Accumulate && stmt.acrossItems && isChosen(stmt);
  };
  std::map<std::pair<ArrayId, Combine>, ArrayId> copies;
  Expr elements = work.integer(1);
  forEachStmt(std::as_const(nest.body), [&](const Stmt& stmt) {
    if (isCopied(stmt) && copies.try_emplace({stmt.array, stmt.combine}).second) {
      elements = elements + work.elementCount(stmt.array);
    }
  });
  const Expr items = work.itemCount(nest.axes);
  // Several small copies for each thread let the quicker threads help the others.
  const Expr spares = min(kSpareElements / elements, 3);
  const Expr wanted = work.isGpu() ? work.processors() * 256
                                   : max(min(work.processors() * (spares + 1), items / elements),
                                         items / max(elements * 64, 65536));
  const Dimension worker{work.newIndex("worker"),
                         max(min(min(kElementBudget / elements, wanted), items), 1)};
  const Expr share = ceilDiv(items, worker.extent);

  std::vector<Nest> nests, after;
  for (auto& [key, id] : copies) {
    const auto [array, combine] = key;
    id = work.addArray("private_" + work[array].name, typeOfCopy(work, nest, array, combine, share),
                       Space::Temporary, {worker.extent, work.elementCount(array)});
    nests.push_back(clearing(work, id, combine));
    after.push_back(combining(work, array, id, combine));
  }
  forEachStmt(nest.body, [&](Stmt& stmt) {
    if (!isCopied(stmt)) return;
    work.remark(stmt.site, "accumulated in private copies, which are then combined in order");
    const ArrayId own = copies.at({stmt.array, stmt.combine});
    stmt = makeAccumulate(copyOf(work, own, worker.index, elementOf(stmt)), stmt.combine,
                          convert(stmt.operands[0], work[own].type));
  });

  orderAxes(work, nest);
  mergeAllAxes(work, nest.axes, nest.body);
  const Expr item = nest.axes.empty() ? work.newIndex("item") : nest.axes[0].index;
  const Expr first = worker.index * share;
  nest.body = {
      makeFor(item, first, min(first + share, items), work.integer(1), std::move(nest.body))};
  nest.axes = {worker};
  nests.push_back(std::move(nest));
  appendNests(nests, std::move(after));
  return nests;
}

}  // namespace ndk::schedule

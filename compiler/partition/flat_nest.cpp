#include "compiler/partition/flat_nest.h"

#include <algorithm>

#include "compiler/analysis/loops.h"

namespace ndk::middle {

using namespace ir;

bool FlatNest::keepsToOwnElements(Workspace& work, ArrayId array) const {
  std::vector<const Stmt*> accesses;
  forEachStmt(item(), [&](Stmt& stmt) {
    if (!stmt.isAccess() || stmt.array != array) return;
    for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
    accesses.push_back(&stmt);
  });
  const auto isInRange = [](const safety::IndexFacts& index) {
    return index.settlement == safety::Settlement::Proved ||
           index.settlement == safety::Settlement::AtLaunch;
  };
  const auto isPlain = [&](const Stmt* access) {
    return !access->isAtomic() && access->combine != Combine::User &&
           !contending.contains(access->site) &&
           std::ranges::all_of(work.facts[access->site].indices, isInRange);
  };
  const ExprSet changing = changingIn(*axes.front());
  const auto separates = [&](const Stmt* axis) {
    return areSeparate(work, accesses, axis->results[0], changing);
  };
  return !accesses.empty() && std::ranges::all_of(accesses, isPlain) &&
         std::ranges::all_of(axes, separates);
}

std::optional<FlatNest> asFlatNest(const Workspace& work, const Kernel& kernel, Stmt& nest) {
  FlatNest flat{.axes = {&nest}};
  for (std::size_t left = kernel.axesFrom(nest).size(); left > 1; --left) {
    if (flat.item().size() != 1) return std::nullopt;
    flat.axes.push_back(&flat.item().back());
  }
  const auto isParallel = [&](const Stmt* axis) {
    return work.facts[axis->site].axis->role == safety::AxisRole::Parallel;
  };
  if (!std::ranges::all_of(flat.axes, isParallel) || hasLoop(flat.item()) ||
      contains(flat.item(), StmtKind::Print) || jumpsOut(nest))
    return std::nullopt;
  if (const auto found = work.facts.contending.find(kernel.nestOf(nest));
      found != work.facts.contending.end())
    flat.contending = found->second;
  return flat;
}

}  // namespace ndk::middle

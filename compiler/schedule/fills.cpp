#include "compiler/schedule/fills.h"

#include <algorithm>

#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/private_copies.h"

namespace ndk::schedule {
namespace {

using namespace ir;

Nest initialising(Workspace& work, ArrayId id) {
  const Array& array = work[id];
  return array.initial ? filling(work, id, array.initial)
                       : copying(work, id, array.copyOf, "filling " + array.name);
}

bool touches(const Nest& nest, ArrayId array) {
  return anyStmt(nest.body,
                 [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; });
}

/// The run of indices along one dim that the items store.
struct Run {
  Expr first;
  Expr length;
};

/// The box of `array` that the items store, if they store one element each and do no more with it.
std::optional<std::vector<Run>> storedBox(Workspace& work, const Nest& nest, ArrayId array) {
  const auto isAccess = [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; };
  int accesses = 0;
  forEachStmt(nest.body, [&](const Stmt& stmt) { accesses += isAccess(stmt) ? 1 : 0; });
  const auto store = std::ranges::find_if(nest.body, isAccess);
  if (accesses != 1 || store == nest.body.end() || store->kind != StmtKind::Store) return {};
  std::vector<Dimension> unused = nest.axes;
  std::vector<Run> box;
  for (const Expr index : store->indices) {
    const auto axis = std::ranges::find_if(unused, [&](const Dimension& candidate) {
      return isSizeExpr(work.algebra.canonical(index - candidate.index));
    });
    if (axis == unused.end()) return {};
    box.push_back({work.algebra.canonical(index - axis->index), axis->extent});
    unused.erase(axis);
  }
  return unused.empty() ? std::optional(box) : std::nullopt;
}

/// Fills the elements whose index along `dim` is outside `run`.
Nest fillingAround(Workspace& work, ArrayId id, std::size_t dim, const Run& run) {
  Nest nest = initialising(work, id);
  nest.purpose = "filling the border of " + work[id].name;
  auto& [index, extent] = nest.axes[dim];
  extent = max(extent - run.length, 0);
  substitute(nest.body, {{index, select(lt(index, run.first), index, index + run.length)}});
  return nest;
}

}  // namespace

std::vector<Nest> fillBorders(Workspace& work, Program& program) {
  constexpr int kWorthTheLaunches = 8192;
  std::vector<Nest> fills;
  for (std::size_t k = 0; k < program.overwritten.size() && work.steps.empty(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!work.assume.isInformed() || (!work[id].initial && work[id].copyOf == ArrayId::None))
      continue;
    const auto box = storedBox(work, program.nest, id);
    if (!box || work.assume.require(program.overwritten[k]) ||
        work.assume.prefer(lt(work.elementCount(id), work.processors() * kWorthTheLaunches))) {
      continue;
    }
    for (std::size_t dim = 0; dim < box->size(); ++dim) {
      if ((*box)[dim].length != work[id].shape[dim])
        fills.push_back(fillingAround(work, id, dim, (*box)[dim]));
    }
    program.overwritten[k] = work.context.boolean(true);
  }
  return fills;
}

std::vector<Nest> fillsFor(Workspace& work, const Program& program, std::vector<Nest>& nests) {
  std::vector<Nest> fills;
  for (std::size_t k = 0; k < program.overwritten.size(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!work[id].initial && work[id].copyOf == ArrayId::None) continue;
    if (work.assume.require(program.overwritten[k])) continue;
    const auto first =
        std::ranges::find_if(nests, [&](const Nest& nest) { return touches(nest, id); });
    const bool mayFold = work[id].initial && work.steps.empty() && first != nests.end();
    if (mayFold && startFromInitialValue(work, *first, id)) continue;
    fills.push_back(initialising(work, id));
    if (!program.overwritten[k].is(0)) fills.back().when = ~program.overwritten[k];
  }
  return fills;
}

Nest filling(Workspace& work, ArrayId array, Expr value) {
  auto [nest, element] = nestOver(work, array, "filling " + work[array].name);
  nest.body = {makeStore(element, convert(value, work[array].type))};
  return nest;
}

Nest copying(Workspace& work, ArrayId to, ArrayId from, std::string purpose) {
  auto [nest, element] = nestOver(work, to, std::move(purpose));
  const Expr value = load(work, nest.body, {from, element.indices});
  nest.body.push_back(makeStore(element, convert(value, work[to].type)));
  return nest;
}

}  // namespace ndk::schedule

#include "compiler/transform/fill_borders.h"

#include <algorithm>
#include <optional>

#include "compiler/plan/fills.h"
#include "compiler/transform/array_stages.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The run of indices along one dim that the items store.
struct Run {
  Expr first;
  Expr length;
};

/// The box of `array` that the items store, if they store one element each and do no more with it.
std::optional<std::vector<Run>> storedBox(Workspace& work, const Stage& stage, ArrayId array) {
  const auto isAccess = [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; };
  int accesses = 0;
  forEachStmt(stage.body, [&](const Stmt& stmt) { accesses += isAccess(stmt) ? 1 : 0; });
  const auto store = std::ranges::find_if(stage.body, isAccess);
  if (accesses != 1 || store == stage.body.end() || store->kind != StmtKind::Store) return {};
  std::vector<Dimension> unused = stage.axes;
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
Stage fillingAround(Workspace& work, ArrayId id, std::size_t dim, const Run& run) {
  Stage stage = initialising(work, id);
  stage.role = Role::BorderFill;
  auto& [index, extent] = stage.axes[dim];
  extent = max(extent - run.length, 0);
  substitute(stage.body, {{index, select(lt(index, run.first), index, index + run.length)}});
  return stage;
}

}  // namespace

void fillBorders(Workspace& work, Program& program) {
  if (!work.steps.empty() || !work.assume.isInformed()) return;
  const Stage& stage = *stagesOf(program.body).front();
  std::vector<Stage> fills;
  for (std::size_t k = 0; k < program.overwritten.size(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!hasInitialContents(work[id])) continue;
    const auto box = storedBox(work, stage, id);
    if (!box || work.assume.require(program.overwritten[k]) || !isWorthBorderFills(work, id))
      continue;
    for (std::size_t dim = 0; dim < box->size(); ++dim) {
      if ((*box)[dim].length != work[id].shape[dim])
        fills.push_back(fillingAround(work, id, dim, (*box)[dim]));
    }
    program.overwritten[k] = work.context.boolean(true);
  }
  addPrologue(program, fills);
}

}  // namespace ndk::middle

#include "compiler/stencil/stencil_flow.h"

#include <ranges>

namespace ndk::middle {
namespace {

using namespace ir;

using Fields = std::set<ArrayId>;

/// Takes `live` from after `code` to before it, for the cell's own elements.
void goBack(const Block& code, const std::function<bool(ArrayId)>& covers, Fields& live) {
  for (const Stmt& stmt : code | std::views::reverse) {
    if (stmt.kind == StmtKind::Store && covers(stmt.array)) live.erase(stmt.array);
    if (stmt.kind != StmtKind::If) continue;
    Fields otherwise = live;
    goBack(stmt.body, covers, live);
    goBack(stmt.otherwise, covers, otherwise);
    live.merge(otherwise);
  }
}

class Liveness {
 public:
  Liveness(Workspace& work, const Kernel& kernel, const Stencil& stencil, bool inInterior)
      : work_(work), kernel_(kernel), stencil_(stencil), inInterior_(inInterior) {}

  /// Whatever outlasts the loop may be seen after any step.
  Fields atStart() const {
    Fields live;
    for (const auto& [array, field] : stencil_.fields) {
      if (field.isWritten && !field.isLocal) live.insert(array);
    }
    for (const Sweep& sweep : stencil_.sweeps | std::views::reverse) goBackOver(sweep, live);
    return live;
  }

 private:
  void goBackOver(const Sweep& sweep, Fields& live) const {
    if (sweep.kind == Sweep::Kind::Clear) live.erase(sweep.field);
    if (sweep.kind == Sweep::Kind::Swap &&
        live.contains(sweep.field) != live.contains(sweep.otherField)) {
      for (const ArrayId array : {sweep.field, sweep.otherField}) {
        if (live.erase(array) == 0) live.insert(array);
      }
    }
    if (sweep.kind != Sweep::Kind::Nest || (inInterior_ && !sweep.thinDims.empty())) return;
    goBack(sweep.code, [&](ArrayId array) { return inInterior_ || covers(sweep, array); }, live);
    live.merge(arraysLoaded(sweep.code));
  }

  bool covers(const Sweep& sweep, ArrayId array) const {
    for (std::size_t dim = 0; dim < sweep.box.size(); ++dim) {
      const auto [begin, end] = sweep.box[dim];
      if (!begin.is(0) || work_.algebra.distance(end, kernel_[array].shape[dim]) != 0) return false;
    }
    return true;
  }

  Workspace& work_;
  const Kernel& kernel_;
  const Stencil& stencil_;
  bool inInterior_;
};

/// How far towards `side`, which is 1 or -1, a step looks along `dim`.
int reachAlong(Workspace& work, const Stencil& stencil, std::size_t dim, int side) {
  std::map<ArrayId, int> reaches;
  int most = 0;
  for (const Sweep& sweep : stencil.sweeps) {
    if (sweep.kind == Sweep::Kind::Swap) std::swap(reaches[sweep.field], reaches[sweep.otherField]);
    int reach = 0;
    forEachStmt(sweep.code, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Load && stencil.isField(stmt.array))
        reach = std::max(reach, reaches[stmt.array] + side * offsetFromCell(work, stmt)[dim]);
    });
    for (const ArrayId array : arraysWritten(sweep.code))
      reaches[array] = std::max(reaches[array], reach);
    most = std::max(most, reach);
  }
  return most;
}

}  // namespace

void traceStep(Workspace& work, const Kernel& kernel, Stencil& stencil) {
  const Fields anywhere = Liveness(work, kernel, stencil, false).atStart();
  const Fields inInterior = Liveness(work, kernel, stencil, true).atStart();
  for (auto& [array, field] : stencil.fields) {
    if (anywhere.contains(array)) field.need = Field::Need::AtEdges;
    if (inInterior.contains(array)) field.need = Field::Need::Everywhere;
  }
  for (std::size_t dim = 0; dim < stencil.dims.size(); ++dim)
    stencil.dims[dim].reach =
        std::max(reachAlong(work, stencil, dim, -1), reachAlong(work, stencil, dim, 1));
}

}  // namespace ndk::middle

#include "compiler/transform/load_speculator.h"

#include <utility>

#include "compiler/analysis/axes.h"

namespace ndk::middle {

using namespace ir;

LoadSpeculator::LoadSpeculator(Workspace& work, std::vector<Dimension> axes, const Block& body)
    : work_(work), ranges_(std::move(axes)) {
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::For && stmt.operands[0].is(0) &&
        stmt.operands[1].isLaunchInvariant()) {
      ranges_.push_back({stmt.results[0], stmt.operands[1]});
    }
  });
}

bool LoadSpeculator::canClamp(const Stmt& load) {
  for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
    const Expr extent = work_[load.array].shape[dim];
    if (!work_.assume.require(lt(0, extent)) &&
        !isAlwaysInside(work_, ranges_, load.indices[dim], extent))
      return false;
  }
  return true;
}

void LoadSpeculator::clamp(Stmt& load) {
  for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
    const Expr index = load.indices[dim], extent = work_[load.array].shape[dim];
    if (index.op() == Op::Remap && index[1] == extent) continue;
    if (isAlwaysInside(work_, ranges_, index, extent)) continue;
    load.indices[dim] = remap(Boundary::Nearest, index, extent);
  }
}

}  // namespace ndk::middle

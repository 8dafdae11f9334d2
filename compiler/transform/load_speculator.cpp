#include "compiler/transform/load_speculator.h"

#include <utility>

#include "compiler/analysis/axes.h"

namespace ndk::middle {

using namespace ir;

LoadSpeculator::LoadSpeculator(Workspace& work, std::vector<Dimension> axes, const Block& body)
    : work_(work), ranges_(std::move(axes)) {
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::For || !stmt.operands[1].isLaunchInvariant()) return;
    const Expr index = stmt.results[0], begin = stmt.operands[0];
    const std::int64_t first = begin.integer().value_or(-1);
    if (first < 0 || first > kNarrowLimit) return;
    ranges_.push_back({index, stmt.operands[1] - begin});
    fromZero_[index] = index + begin;
  });
}

bool LoadSpeculator::staysInside(Expr index, Expr extent) {
  return isAlwaysInside(work_, ranges_, substitute(index, fromZero_), extent);
}

bool LoadSpeculator::canClamp(const Stmt& load) {
  for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
    const Expr extent = work_[load.array].shape[dim];
    if (!work_.assume.require(lt(0, extent)) && !staysInside(load.indices[dim], extent))
      return false;
  }
  return true;
}

void LoadSpeculator::clamp(Stmt& load) {
  for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
    const Expr index = load.indices[dim], extent = work_[load.array].shape[dim];
    if (index.op() == Op::Remap && index[1] == extent) continue;
    if (staysInside(index, extent)) continue;
    load.indices[dim] = remap(Boundary::Nearest, index, extent);
  }
}

}  // namespace ndk::middle

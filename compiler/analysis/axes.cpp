#include "compiler/analysis/axes.h"

#include <algorithm>
#include <tuple>

namespace ndk::middle {

using namespace ir;

bool isAlwaysInside(Workspace& work, const std::vector<Dimension>& axes, Expr index, Expr extent) {
  const SplitIndex parts = work.algebra.split(index);
  if (parts.constant < 0 || parts.constant > kNarrowLimit) return false;
  const auto axis = std::ranges::find(axes, parts.base, &Dimension::index);
  if (axis == axes.end() && !parts.base.is(0)) return false;
  const Expr end = (axis == axes.end() ? work.integer(1) : axis->extent) + parts.constant;
  return work.assume.require(le(end, extent));
}

bool isContiguousAcross(Workspace& work, const Stmt& access, const Dimension& outer,
                        const Dimension& inner) {
  const Expr offset = work.offsetOf(access.array, access.indices);
  const Expr across = work.algebra.strideOf(offset, outer.index);
  const Expr along = work.algebra.strideOf(offset, inner.index);
  return across && along && work.algebra.distance(across, along * inner.extent) == 0;
}

bool isFreeToMerge(Workspace& work, const Block& body, const Dimension& outer,
                   const Dimension& inner) {
  const ExprSet both{outer.index, inner.index};
  return !anyStmt(body, [&](const Stmt& stmt) {
    if (mentionsAny(stmt.operands, both)) return true;
    if (stmt.isAccess()) return !isContiguousAcross(work, stmt, outer, inner);
    return mentionsAny(stmt.indices, both);
  });
}

}  // namespace ndk::middle

#include "compiler/plan/gpu/row_shift.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {

using namespace ir;

std::optional<RowShift> chooseRowShift(Workspace& work, const Stage& stage) {
  if (stage.axes.empty() || !isJammable(stage.body) || contains(stage.body, StmtKind::For))
    return {};
  const Expr last = stage.axes.back().index, zero = work.integer(0);
  Traffic traffic(work, stage);
  const std::vector<Access> heavy = traffic.heavy();
  const int width = naturalWidth(traffic, heavy, last);
  const auto store = std::ranges::find_if(heavy, [&](const Access& access) {
    return access.isWrite() && traffic.denseStride(access, last) == 1;
  });
  if (store == heavy.end() || vectorWidth(work, traffic, heavy, last, zero) == width) return {};
  const Expr start = substitute(store->offset, {{last, zero}});
  if (mentionsAny(start, declaredIn(stage.body))) return {};
  const SplitIndex parts = work.algebra.split(start);
  const bool isSameInEachRow = work.isMultiple(parts.base, width);
  const bool hasLongRows =
      work.assume.prefer(le(kFewestShiftedPackets * width, stage.axes.back().extent));
  // A load that runs along another axis is better cached, which shifted tiles would rule out.
  const bool isTransposed = std::ranges::any_of(heavy, [&](const Access& access) {
    return traffic.strideOf(access, last) && traffic.moves(access, last) &&
           !traffic.denseStride(access, last);
  });
  if (tuned(work, stage, "shift", hasLongRows && !isTransposed ? 1 : 0) == 0) return {};
  const Expr offset =
      isSameInEachRow ? work.integer(parts.constant) : work.algebra.canonical(start);
  return RowShift{offset & (width - 1), width, store->stmt->site};
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/align_rows.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/transform/if_convert.h"

namespace ndk::middle {

using namespace ir;

void alignRows(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  if (stage.axes.empty() || !isJammable(stage.body) || contains(stage.body, StmtKind::For)) return;
  const Expr last = stage.axes.back().index, zero = work.integer(0);
  Traffic traffic(work, stage);
  const std::vector<Access> heavy = traffic.heavy();
  const int width = naturalWidth(traffic, heavy, last);
  const auto store = std::ranges::find_if(heavy, [&](const Access& access) {
    return access.isWrite() && traffic.denseStride(access, last) == 1;
  });
  if (store == heavy.end() || vectorWidth(work, traffic, heavy, last, zero) == width) return;
  const Expr start = substitute(store->offset, {{last, zero}});
  if (mentionsAny(start, declaredIn(stage.body))) return;
  const SplitIndex parts = work.algebra.split(start);
  const bool isSameInEachRow = work.isMultiple(parts.base, width);
  const bool hasLongRows = work.assume.prefer(le(16 * width, stage.axes.back().extent));
  // A load that runs along another axis is better staged, which shifted tiles would rule out.
  const bool isTransposed = std::ranges::any_of(heavy, [&](const Access& access) {
    return traffic.strideOf(access, last) && traffic.moves(access, last) &&
           !traffic.denseStride(access, last);
  });
  if (tuned(work, stage, "shift", hasLongRows && !isTransposed ? 1 : 0) == 0) return;
  const Expr shift =
      (isSameInEachRow ? work.integer(parts.constant) : work.algebra.canonical(start)) &
      (width - 1);
  Stage padded = stage;
  if (!padLastAxis(work, padded, shift, width)) return;
  Traffic after(work, padded);
  if (vectorWidth(work, after, after.heavy(), last, zero) != width) return;
  work.remark({Remark::ShiftedTiles, store->stmt->site});
  stage = std::move(padded);
}

}  // namespace ndk::middle

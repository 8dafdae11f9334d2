#include "compiler/lower/gpu/align_rows.h"

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/row_shift.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/transform/if_convert.h"

namespace ndk::middle {

using namespace ir;

void alignRows(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  const std::optional<RowShift> shift = chooseRowShift(work, stage);
  if (!shift) return;
  Stage padded = stage;
  if (!padLastAxis(work, padded, shift->items, shift->width)) return;
  Traffic traffic(work, padded);
  const Expr last = stage.axes.back().index;
  if (vectorWidth(work, traffic, traffic.heavy(), last, work.integer(0)) != shift->width) return;
  work.remark({Remark::ShiftedTiles, shift->store});
  stage = std::move(padded);
}

}  // namespace ndk::middle

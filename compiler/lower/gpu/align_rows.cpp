#include "compiler/lower/gpu/align_rows.h"

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/row_shift.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/transform/if_convert.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Starts the last axis early by `shift`, and ends it with a whole packet; the extra items write
/// nothing.
Stage padLastAxis(Workspace& work, Stage stage, const RowShift& shift) {
  Dimension& axis = stage.axes.back();
  const Expr index = axis.index - shift.items;
  substitute(stage.body, {{axis.index, index}});
  stage.body = {makeIf(isInside(index, axis.extent), std::move(stage.body))};
  const std::int64_t most = shift.items.integer().value_or(shift.width - 1);
  axis.extent = ceilDiv(axis.extent + most, shift.width) * shift.width;
  simplify(work, stage.body);
  ifConvert(work, stage);
  return stage;
}

}  // namespace

void alignRows(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  const std::optional<RowShift> shift = chooseRowShift(work, stage);
  if (!shift) return;
  Stage padded = padLastAxis(work, stage, *shift);
  if (!isStraight(padded.body)) return;
  Traffic traffic(work, padded);
  const Expr last = stage.axes.back().index;
  if (vectorWidth(work, traffic, traffic.heavy(), last, work.integer(0)) != shift->width) return;
  work.remark({Remark::ShiftedTiles, shift->store});
  stage = std::move(padded);
}

}  // namespace ndk::middle

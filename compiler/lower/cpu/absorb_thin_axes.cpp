#include "compiler/lower/cpu/absorb_thin_axes.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/cpu/plan.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if the items of the axis before the last take turns along some array, as the parts of a
/// point do.
bool interleavesRows(Workspace& work, const Stage& stage) {
  Traffic traffic(work, stage);
  return std::ranges::any_of(traffic.heavy(), [&](const Access& access) {
    return traffic.denseStride(access, rowAxisOf(stage)->index) == 1 &&
           traffic.denseStride(access, stage.axes.back().index) > 1;
  });
}

}  // namespace

void absorbThinAxes(Workspace& work, Stage& stage) {
  const auto isThin = [&](const Dimension* axis) {
    return axis != nullptr && axis->extent.integer().value_or(8) < 8 && isJammable(stage.body) &&
           stage.body.size() < 64;
  };
  while (stage.axes.size() > 1 && isThin(&stage.axes.back()))
    absorbAxis(work, stage, stage.axes.size() - 1);
  if (isThin(rowAxisOf(stage)) && interleavesRows(work, stage))
    absorbAxis(work, stage, stage.axes.size() - 2);
}

}  // namespace ndk::middle

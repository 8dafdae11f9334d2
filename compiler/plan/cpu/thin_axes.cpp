#include "compiler/plan/cpu/thin_axes.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/plan/cpu/tiles.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isThin(const Stage& stage, const Dimension& axis) {
  return axis.extent.integer() && axis.extent.integer() <= kMostThinCpuExtent &&
         isJammable(stage.body) && stage.body.size() < kAbsorbedStatementLimit;
}

}  // namespace

bool absorbsLastAxis(const Stage& stage) {
  return stage.axes.size() > 1 && isThin(stage, stage.axes.back());
}

bool absorbsRowAxis(Workspace& work, const Stage& stage) {
  const Dimension* row = rowAxisOf(stage);
  if (row == nullptr || !isThin(stage, *row)) return false;
  Traffic traffic(work, stage);
  return std::ranges::any_of(traffic.heavy(), [&](const Access& access) {
    return traffic.denseStride(access, row->index) == 1 &&
           traffic.denseStride(access, stage.axes.back().index) > 1;
  });
}

}  // namespace ndk::middle

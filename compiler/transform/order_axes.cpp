#include "compiler/transform/order_axes.h"

#include <utility>

#include "compiler/plan/axis_order.h"

namespace ndk::middle {

void orderAxes(Workspace& work, Stage& stage) {
  stage = withoutUnitAxes(work, std::move(stage));
  stage.axes = axesInMemoryOrder(work, stage);
}

void orderFreeAxes(Workspace& work, Stage& stage) {
  if (stage.blockShape.empty()) orderAxes(work, stage);
}

}  // namespace ndk::middle

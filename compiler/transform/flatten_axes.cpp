#include "compiler/transform/flatten_axes.h"

#include "compiler/transform/reshape.h"

namespace ndk::middle {

void flattenAxes(Workspace& work, Stage& stage) {
  if (!stage.blockShape.empty() || (stage.isChunked && !work.isGpu())) return;
  const auto first = stage.axes.begin() + (stage.isChunked ? 1 : 0);
  std::vector<Dimension> own(first, stage.axes.end());
  stage.axes.erase(first, stage.axes.end());
  // With unknown strides a GPU's threads are numbered along one axis, whatever that costs.
  const bool mergesAll = work.isGpu() && !work.assume.isInformed();
  (mergesAll ? mergeAllAxes : mergeFreeAxes)(work, own, stage.body);
  stage.axes.insert(stage.axes.end(), own.begin(), own.end());
}

}  // namespace ndk::middle

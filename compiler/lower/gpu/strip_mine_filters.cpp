#include "compiler/lower/gpu/strip_mine_filters.h"

#include "compiler/plan/gpu/filters.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/strips.h"

namespace ndk::middle {

void stripMineFilters(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  const std::vector<Strip> strips = chooseFilterStrips(work, stage);
  if (strips.empty()) return;
  stripLoops(work, strips, stage.axes, stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

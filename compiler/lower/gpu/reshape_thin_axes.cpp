#include "compiler/lower/gpu/reshape_thin_axes.h"

#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thin_axes.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {

using namespace ir;

void reshapeThinAxes(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage) || anyStmt(stage.body, &Stmt::isAtomic)) return;
  for (std::size_t k = stage.axes.size(); k-- > firstOwnAxis(stage);) {
    if (isBetterAbsorbed(work, stage, k)) absorbAxis(work, stage, k);
  }
  while (isBetterMerged(work, stage))
    mergeAxes(work, stage.axes, stage.axes.size() - 2, stage.body);
}

}  // namespace ndk::middle

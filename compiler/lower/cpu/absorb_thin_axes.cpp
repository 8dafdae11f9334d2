#include "compiler/lower/cpu/absorb_thin_axes.h"

#include "compiler/plan/cpu/thin_axes.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {

void absorbThinAxes(Workspace& work, Stage& stage) {
  while (absorbsLastAxis(stage)) absorbAxis(work, stage, stage.axes.size() - 1);
  if (absorbsRowAxis(work, stage)) absorbAxis(work, stage, stage.axes.size() - 2);
}

}  // namespace ndk::middle

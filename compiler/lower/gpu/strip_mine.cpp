#include "compiler/lower/gpu/strip_mine.h"

#include "compiler/transform/strips.h"

namespace ndk::middle {

void stripMine(Workspace& work, GpuLaunch& launch) {
  stripLoops(work, launch.schedule.strips, launch.stage.axes, launch.stage.body);
}

}  // namespace ndk::middle

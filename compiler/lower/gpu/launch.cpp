#include "compiler/lower/gpu/launch.h"

namespace ndk::middle {

using namespace ir;

Stage wholeStageOf(const GpuLaunch& launch) {
  Stage whole = launch.stage;
  if (!launch.map) return whole;
  const Block& numbering = launch.map->definitions();
  whole.body.insert(whole.body.begin(), numbering.begin(), numbering.end());
  for (const Dimension& dimension : launch.map->freeDimensions(!whole.axes.empty()))
    whole.axes.push_back(dimension);
  return whole;
}

}  // namespace ndk::middle

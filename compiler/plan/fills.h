#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// True if filling just the border of `array` saves more than its launches, one for each dim, cost.
inline bool isWorthBorderFills(Workspace& work, ir::ArrayId array) {
  // With less for each processor to do, a whole fill takes little longer than its launch.
  constexpr int kFewestElementsPerProcessor = 8192;
  return !work.assume.prefer(
      lt(work.elementCount(array), work.processors() * kFewestElementsPerProcessor));
}

}  // namespace ndk::middle

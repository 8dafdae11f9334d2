#pragma once

#include "compiler/plan/unrolling.h"

namespace ndk::middle {

/// Writes out several iterations at a time of each loop in `strips`, with their loads from inputs
/// first. The loops have a step of 1, and `body` is the code of an item along `axes`.
void stripLoops(Workspace& work, const std::vector<Strip>& strips,
                const std::vector<Dimension>& axes, ir::Block& body);

}  // namespace ndk::middle

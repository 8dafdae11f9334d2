#pragma once

#include "compiler/schedule/gpu/plan.h"

namespace ndk::schedule {

/// Writes out loops several rounds at a time, in order but with their loads from inputs first, so
/// that those can be joined, shared, and on their way together.
void stripLoops(Workspace& work, const std::vector<Strip>& strips, ir::Block& body);

/// Asks for deep unrolling of short loops that only compute, where counting would be a large share.
void unrollArithmeticLoops(ir::Block& body);

}  // namespace ndk::schedule

#pragma once

#include "compiler/schedule/gpu/plan.h"

namespace ndk::schedule {

/// Writes out the planned loops several rounds at a time, in order, so that a thread that walks
/// along a row of its own fetches whole cache lines at once.
void stripLoops(Workspace& work, const GpuPlan& plan, ir::Block& body);

/// Asks for deep unrolling of short loops that only compute, where counting would be a large share.
void unrollArithmeticLoops(ir::Block& body);

}  // namespace ndk::schedule

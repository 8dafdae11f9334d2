#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Asks for deep unrolling of short loops that only compute, where counting would be a large share.
/// A loop that has a factor already keeps it.
///
///     for k in 0:m        for k in 0:m @unroll(32)
///       v = v * v + 1       v = v * v + 1
void unrollArithmeticLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

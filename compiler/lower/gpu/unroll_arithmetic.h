#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Asks for deep unrolling of short loops that only compute, where counting would be a large share.
void unrollArithmeticLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

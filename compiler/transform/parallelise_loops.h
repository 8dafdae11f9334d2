#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes an axis of a loop that is all that an item does, if its rounds are independent.
bool promoteLoop(Workspace& work, Stage& stage);

/// Makes axes of the loops that are all that an item does, as long as their iterations are
/// independent.
void paralleliseLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

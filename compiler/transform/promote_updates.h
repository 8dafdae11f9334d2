#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Keeps an element that a loop only accumulates into in a variable until the loop ends.
void promoteUpdates(Workspace& work, Stage& stage);

}  // namespace ndk::middle

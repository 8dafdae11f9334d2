#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A team cannot share a loop under a branch, such as one after an early `return`.
void uncoverLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

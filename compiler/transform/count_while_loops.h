#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a `For` of each `Loop` that steps a variable towards a size, where the call's sizes keep
/// that variable from wrapping.
void countWhileLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

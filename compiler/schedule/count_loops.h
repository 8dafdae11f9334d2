#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Makes a `For` of each `Loop` that steps a variable towards a size, where the call's sizes keep
/// that variable from wrapping. It takes a kernel's body, before anything has been specialised.
void countWhileLoops(Workspace& work, ir::Block& block);

}  // namespace ndk::schedule

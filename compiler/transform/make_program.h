#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives the empty `program` the kernel's one stage. A serial axis becomes a loop of each item, or
/// a `Repeat` if values cross between items. Every axis counts up from 0 by 1.
void makeProgram(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

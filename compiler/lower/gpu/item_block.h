#pragma once

#include "compiler/lower/gpu/shared_locals.h"

namespace ndk::middle {

/// Rewrites the code of an item for a block whose threads `thread` numbers, as `shareNests` says.
/// Gives the locals that the threads have in common, which no longer have an `Allocate`.
CommonLocals runOnBlock(Workspace& work, Stage& stage, const Dimension& thread);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Moves an atomic that hands out places, as in `y(atomicAdd(count, 1)) = i`, out of the branches
/// around it, so that every item makes it, adding 0 if it would not have. It becomes a `GroupScan`.
void hoistCounter(Workspace& work, Stage& stage);

}  // namespace ndk::middle

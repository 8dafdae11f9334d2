#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Moves an atomic that hands out places, as in `y(atomicAdd(count, 1)) = i`, out of the branches
/// around it, so that every item makes it, adding 0 if it would not have. Marks it `acrossItems`.
void hoistCounter(Workspace& work, Nest& nest);

}  // namespace ndk::schedule

#pragma once

#include <set>

#include "compiler/resident/replication.h"

namespace ndk::middle {

/// The launches and fetches among `steps` before which a resident grid must wait for all its
/// blocks, since they use memory that may have been written since the last such wait, or write
/// memory that may have been used. Launches of one block all run on the first block, and need only
/// its own barrier between them.
std::set<const rt::Step*> placeGridBarriers(const Workspace& work, const Launches& launches,
                                            const Replication& replication, StepRun steps);

}  // namespace ndk::middle

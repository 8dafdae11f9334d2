#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Puts every access in range. Boundary modes become `Remap`s. An index that needs a check gets an
/// `Assert` that carries the access's array and indices; a load is then sent to element 0 so that
/// it needs no branch, and a write is skipped. A loop that a failure must end gets the label of a
/// scope around the whole item.
void guardAccesses(Workspace& work, Nest& nest);

/// Turns the `Assert`s of a thread's or a task's code into a record in registers, which is reported
/// once at the end. Returns whether there were any.
bool recordFailures(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes one array of two locals of an item that a loop exchanges, with a variable that says which
/// half is which. They must be declared in one block, and their accesses must have their checks.
///
///     allocate a; allocate b     allocate both; var side = 0
///     for t in 0:steps           for t in 0:steps
///       b(i) = a(j)                both(1 - side, i) = both(side, j)
///       nest: exchange a, b        side = 1 - side
void swapLocals(Workspace& work, Stage& stage);

}  // namespace ndk::middle

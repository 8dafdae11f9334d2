#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Folds a very short axis into each item, or merges it with the one before, whichever lets a
/// thread's accesses be wide.
void reshapeThinAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out short loops of constant length, except those that threads had better share. Then
/// elements of constant arrays become constants, and local arrays become variables, wherever their
/// indices are known.
void unrollShortLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

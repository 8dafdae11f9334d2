#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Puts every access in range. Boundary modes become `Remap`s. An index that needs a check gets an
/// `Assert` that carries the access's array and indices; a load is then sent to element 0 so that
/// it needs no branch, and a write is skipped.
void insertChecks(Workspace& work, Stage& stage);

}  // namespace ndk::middle

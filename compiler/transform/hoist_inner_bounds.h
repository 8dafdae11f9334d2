#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Loads the bound of an inner loop before the loop around it, if that one's bounds come from data
/// and it would load the same element in every iteration. It takes code that has no checks yet.
void hoistInnerBounds(Workspace& work, Stage& stage);

}  // namespace ndk::middle

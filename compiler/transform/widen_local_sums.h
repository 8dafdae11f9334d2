#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Carries a local array in `float64` if a loop may add very many terms to one of its elements.
void widenLongLocalArrays(Workspace& work, Stage& stage);

}  // namespace ndk::middle

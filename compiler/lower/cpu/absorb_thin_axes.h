#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Folds an axis that is too short for a vector into each item.
void absorbThinAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

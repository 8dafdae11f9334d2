#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Merges the neighbouring axes across which every array is contiguous.
void flattenAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

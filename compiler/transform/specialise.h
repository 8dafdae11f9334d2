#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Fixes the layout of each array: sizes of 1 become constants, and strides become products of
/// sizes where they are. A call with little work fixes nothing, here or in any later pass.
void specialise(Workspace& work, Stage& stage);

}  // namespace ndk::middle

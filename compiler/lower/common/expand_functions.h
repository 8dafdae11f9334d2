#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out the math functions that the target's library lacks.
///
///     y(i) = i0e(x.1)    y(i) = (((c3 * d + c2) * d + c1) * d + c0) / sqrt(abs(x.1) + 2)
void expandFunctions(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Lifts indices that were computed in narrow types into `int64` where they cannot wrap, so that
/// `x(j + 1)` with an `int` j is seen to be next to `x(j)`.
void widenIndices(Workspace& work, Stage& stage);

}  // namespace ndk::middle

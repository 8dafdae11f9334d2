#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Lifts indices and loop bounds that are computed in narrow types into `int64` where they cannot
/// wrap, so that the algebra sees their strides and which of them are neighbours.
///
///     for j in 0:100              for j in 0:100
///       x(int64(int32(j) + 1))      x(j + 1)
void widenIndices(Workspace& work, Stage& stage);

}  // namespace ndk::middle

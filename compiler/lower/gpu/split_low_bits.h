#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Lets the adjacent items of a thread share what a hash computes from the upper bits of an index.
///
///     f(uint64(4 * p + 1) >> 2, uint64(4 * p + 1) & 3)    f(uint64(4 * p) >> 2, 1)
void splitLowBits(Workspace& work, Stage& stage);

}  // namespace ndk::middle

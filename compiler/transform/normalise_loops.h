#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes every `For` count up by 1, as later passes expect.
///
///     for j in 1:m:2       for j in 0:m / 2
///       s = s + x(i, j)      j.1 = j * 2 + 1
///                            s = s + x(i, j.1)
void normaliseLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

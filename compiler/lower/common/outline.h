#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes `Launch::function` of the stage, which must have no `Assert` or `Accumulate` left, and
/// `Launch::step` to launch it. Each access gets one offset, and each size, scalar and array
/// becomes an argument. On a GPU, index arithmetic moves to 32 bits where guards show that it fits.
///
///     stage main []          function k_0(int64 m, int64 n, const float32* x, float32* y)
///       int64 j = ...          int32 j = ...
///       y(i, j) = x(j, i)      y(int64(i * int32(m) + j)) = x(int64(j * int32(n) + i))
void outline(Workspace& work, Launch& launch);

/// The word with the address of a parameter or a temporary.
rt::Word wordFor(const Workspace& work, ir::ArrayId array);

}  // namespace ndk::middle

#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives a factor to each `For` that has none yet. Where that stays 0, LLVM unrolls the loop only
/// if it has a constant count and all of it is short.
///
///     for k in 0:m            for k in 0:m @unroll(4)
///       s = s * a + x(k)        s = s * a + x(k)
void chooseUnrolling(Workspace& work, ir::Function& function);

}  // namespace ndk::middle

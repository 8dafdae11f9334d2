#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives a factor to each `For` that has none yet. Where that stays 0, LLVM unrolls the loop only
/// if it has a constant count and all of it is short.
void chooseUnrolling(Workspace& work, ir::Function& function);

}  // namespace ndk::middle

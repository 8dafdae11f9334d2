#pragma once

#include "compiler/ir/stmt.h"

namespace ndk::middle {

/// The factor for a `For` of a finished function, or 0 to leave it to LLVM.
int unrollFactorFor(const ir::Stmt& loop);

}  // namespace ndk::middle

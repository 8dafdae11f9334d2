#pragma once

#include "compiler/ir/stmt.h"

namespace ndk::codegen {

/// The factor for a GPU `For` whose schedule names none. With 0, LLVM unrolls the loop only if it
/// has a constant count and all of it is short.
int chooseUnrolling(const ir::Stmt& loop);

}  // namespace ndk::codegen

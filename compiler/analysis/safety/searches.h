#pragma once

#include "compiler/ir/stmt.h"

namespace ndk::safety {

/// The `For` with fixed bounds, in `loop` or `loop` itself, whose index is the only new value that
/// `loop` gives to the signed integer `variable`; or null.
const ir::Stmt* loopOfIndexIn(const ir::Stmt& loop, ir::Expr variable);

}  // namespace ndk::safety

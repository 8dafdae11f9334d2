#pragma once

#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// `seeds`, and the variables of `block` whose values may depend on them, through operands or
/// through the branches and loops around their assignments. `block` is taken to run repeatedly.
/// Memory is not followed.
ir::ExprSet affectedBy(const ir::Block& block, ir::ExprSet seeds);

/// True if `stmt`, or a statement in it, reads or sets one of `variables`.
bool touchesAny(const ir::Stmt& stmt, const ir::ExprSet& variables);

/// `block` without its writes, its printing and its checks. Its atomics must give no result.
ir::Block withoutEffects(ir::Block block);

}  // namespace ndk::middle

#pragma once

#include "compiler/ir/traverse.h"

/// Which branches are worth if-converting.
namespace ndk::middle {

/// The variables of `block` that are loaded, mutable, or computed from such. One that a branch on
/// them merely controls is not among them.
ir::ExprSet valuesFromData(const ir::Block& block);

/// True if `stmt`, in a branch on `condition`, costs little where it runs needlessly. A gather does
/// not, nor a library call under a condition on `data`, which may skip it for most items.
bool isCheapToSpeculate(const ir::Stmt& stmt, ir::Expr condition, const ir::ExprSet& data);

}  // namespace ndk::middle

#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/variant/workspace.h"

/// Loops in which each of two axes has loads that the other shares: a matrix product, for one.
namespace ndk::middle {

/// The loads of `loop` that change with its rounds and with just one of the axes `a` and `b`; none
/// unless both axes have some.
std::vector<Access> factorsOf(Traffic& traffic, const ir::Stmt& loop, ir::Expr a, ir::Expr b);

/// True if two axes are long enough for a GPU's block to share a tile of each.
bool fillsTiles(Workspace& work, const Dimension& a, const Dimension& b);

/// True if `loop` is such a product, and long enough to gain from tiles in shared memory.
bool isLargeProduct(Workspace& work, const Stage& stage, Traffic& traffic, const ir::Stmt& loop);
bool isIndexedBy(const Access& access, ir::Expr variable);

}  // namespace ndk::middle

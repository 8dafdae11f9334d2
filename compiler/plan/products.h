#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/variant/workspace.h"

/// Which products gain from tiles in a GPU's shared memory.
namespace ndk::middle {

/// True if two axes are long enough for a block to share a tile of each.
bool fillsTiles(Workspace& work, const Dimension& a, const Dimension& b);

/// True if `loop` has factors along two such axes (see `factorsOf`), and enough iterations.
bool isLargeProduct(Workspace& work, const Stage& stage, Traffic& traffic, const ir::Stmt& loop);

}  // namespace ndk::middle

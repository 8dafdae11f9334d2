#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// True if sums along the rows of such a matrix, and sums down its columns, should share one pass
/// over it on a GPU.
bool isWorthOnePass(Workspace& work, ir::Expr rows, ir::Expr columns);

}  // namespace ndk::middle

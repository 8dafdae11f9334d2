#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Runs `block` for each `lane` from 0 up to `count`, statement by statement, so that the lanes
/// share control flow and every value that they have in common. The lanes must be independent but
/// for updates to variables declared outside the block.
///
///     for k in 0:p              for k in 0:p
///       w.1 = w(k)                w.1 = w(k)
///       x.1 = x(i + lane, k)      x.1 = x(i, k)
///                                 x.2 = x(i + 1, k)
ir::Block jam(Workspace& work, const ir::Block& block, ir::Expr lane, int count);

/// True of an `If` that only stores.
bool isConditionalStore(const ir::Stmt& stmt);

}  // namespace ndk::middle

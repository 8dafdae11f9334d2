#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Drops each `Assert` about sizes that a guard can promise. These are the ones that data may skip,
/// so no launch check stands for them. Left between two nests, one would keep them from fusing.
///
///     if x(0) > 0: { assert n == m; for [i in n] ... }
///     if x(0) > 0: for [i in n] ...
void dropSizeChecks(Workspace& work, ir::Kernel& kernel);

/// True if `stmt` is such a check, which the guards then promise. One that uses the counter of a
/// loop on the host can be so only after partitioning.
bool isSettledSizeCheck(Workspace& work, const ir::Stmt& stmt);

}  // namespace ndk::middle

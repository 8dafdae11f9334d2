#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Drops each `Assert` about sizes that a guard can promise. These are the ones that data may skip,
/// so no launch check stands for them. Left between two nests, one would keep them from fusing.
///
///     if x(0) > 0: { assert n == m; for [i in n] ... }
///     if x(0) > 0: for [i in n] ...
void dropSizeChecks(Workspace& work, ir::Kernel& kernel);

}  // namespace ndk::middle

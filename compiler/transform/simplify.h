#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Propagates values, drops dead code and repeated loads of inputs, and gives indices and loop
/// bounds their canonical form, in which equal ones are the same node.
///
///     x.1 = x(i + 1 - 1)    x.1 = x(i)
///     x.2 = x(i)            y(i) = x.1 * x.1
///     y(i) = x.1 * x.2
void simplifyStage(Workspace& work, Stage& stage);

/// The same for any block.
void simplify(Workspace& work, ir::Block& block);

}  // namespace ndk::middle

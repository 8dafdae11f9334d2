#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes each accumulation that does not contend as a load and a store.
///
///     accumulate add y(i), e    y.1 = y(i)
///                               y(i) = y.1 + e
void expandOwnUpdates(Workspace& work, Stage& stage);

/// Appends the load and the store of one such `update`.
void expandOwnUpdate(Workspace& work, const ir::Stmt& update, ir::Block& out);

}  // namespace ndk::middle

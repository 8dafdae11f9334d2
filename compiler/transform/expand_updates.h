#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes each as a load and a store.
void expandOwnUpdates(Workspace& work, Stage& stage);
void expandOwnUpdate(Workspace& work, const ir::Stmt& update, ir::Block& out);
ir::Expr updated(const ir::Stmt& update, ir::Expr old);

}  // namespace ndk::middle

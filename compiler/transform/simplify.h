#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Propagates values, drops repeated loads and dead code, and spells indices and loop bounds
/// canonically.
void simplifyStage(Workspace& work, Stage& stage);

void simplify(Workspace& work, ir::Block& block);

}  // namespace ndk::middle

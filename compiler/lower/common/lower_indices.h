#pragma once

#include <functional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives each access a single offset, and on a GPU moves index arithmetic to 32 bits wherever
/// guards show that it fits. Every size and scalar, and every division that the host can do once
/// for all threads, is replaced by what `fromHost` gives for it.
void lowerIndices(Workspace& work, ir::Block& body,
                  const std::function<ir::Expr(ir::Expr)>& fromHost);

}  // namespace ndk::middle

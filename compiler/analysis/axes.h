#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// True if `index` lies in `[0, extent)` for every item, whatever conditions surround it.
bool isAlwaysInside(Workspace& work, const std::vector<Dimension>& axes, ir::Expr index,
                    ir::Expr extent);

/// True if nothing in `body` would need to tell the two axes apart once they are one.
bool isFreeToMerge(Workspace& work, const ir::Block& body, const Dimension& outer,
                   const Dimension& inner);

/// True if a step along `outer` takes `access` just past its whole run along `inner`.
bool isContiguousAcross(Workspace& work, const ir::Stmt& access, const Dimension& outer,
                        const Dimension& inner);

}  // namespace ndk::middle

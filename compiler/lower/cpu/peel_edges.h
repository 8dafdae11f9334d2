#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

struct PeeledLoop {
  /// Over the iterations in which no boundary mode has any effect along the induction variable, and
  /// each comparison of it with an end of its axis has one outcome. Those modes and comparisons are
  /// gone from it.
  ir::Stmt interior;
  ir::Stmt edges;  ///< Over all the others, serially.
};

/// Parts `loop`, whose iterations may run in any order, if that frees it of any mode or comparison.
/// Its axis ends at `extent`. The new bounds mention neither `outer`, which may be null, nor
/// anything that the loop declares.
std::optional<PeeledLoop> peelEdges(Workspace& work, const ir::Stmt& loop, ir::Expr extent,
                                    ir::Expr outer = {});

}  // namespace ndk::middle

#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The rounds of a loop in which no boundary mode has any effect along its counter, and each
/// comparison of the counter with an end of its axis has one outcome.
struct Interior {
  ir::Stmt loop;   ///< Over those rounds, without the modes and comparisons.
  ir::Stmt edges;  ///< Over all the others.
};

/// Parts `loop`, whose rounds may run in any order, if that frees it of any of those. Its axis ends
/// at `extent`. The new bounds mention neither `outer`, which may be null, nor anything that the
/// loop declares.
std::optional<Interior> splitOffEdges(Workspace& work, const ir::Stmt& loop, ir::Expr extent,
                                      ir::Expr outer = {});

}  // namespace ndk::middle

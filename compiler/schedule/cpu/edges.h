#pragma once

#include <optional>

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// The rounds of a loop in which no boundary mode has any effect along its counter.
struct Interior {
  ir::Stmt loop;   ///< Over those rounds, without the modes.
  ir::Stmt edges;  ///< Over all the others.
};

/// Parts `loop`, whose rounds may run in any order, if that frees it of a boundary mode. The new
/// bounds mention neither `outer`, which may be null, nor anything that the loop declares.
std::optional<Interior> splitOffEdges(Workspace& work, const ir::Stmt& loop, ir::Expr outer = {});

}  // namespace ndk::schedule

#pragma once

#include <string>

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The part of an axis that one task has. It is never empty.
struct Span {
  ir::Expr index;
  ir::Expr begin;
  ir::Expr end;
  ir::Expr extent;  ///< Of the whole axis.
};

/// The code of one task. Without a row axis, `rows` has the one value 0.
ir::Block runTile(Workspace& work, const CpuSchedule& schedule, ir::Block body, const Span& rows,
                  const Span& columns);

/// Adds a local array, which starts with no values, and appends its `Allocate`.
ir::ArrayId allocate(Workspace& work, ir::Block& out, std::string name, ir::Type type,
                     const std::vector<int>& shape);

/// `for (index in begin:end)`, which takes `vectors` vectors of rounds at a time, or one round if
/// that is 0.
ir::Stmt vectorLoop(ir::Expr index, ir::Expr begin, ir::Expr end, int vectors, ir::Block body);

}  // namespace ndk::middle

#pragma once

#include <string>
#include <vector>

#include "compiler/variant/workspace.h"

/// The pieces that the code of a task is built from.
namespace ndk::middle {

/// The part of an axis that one task has. It is never empty.
struct Span {
  ir::Expr index;
  ir::Expr begin;
  ir::Expr end;
  ir::Expr extent;  ///< Of the whole axis.
};

/// A loop over `span` that takes `vectors` vectors of iterations at a time; serial if that is 0.
ir::Stmt loopOver(const Span& span, int vectors, ir::Block body);

/// Adds a local array, which starts with no values, and appends its `Allocate`.
ir::ArrayId allocateLocal(Workspace& work, ir::Block& out, std::string name, ir::Type type,
                          const std::vector<int>& shape);

}  // namespace ndk::middle

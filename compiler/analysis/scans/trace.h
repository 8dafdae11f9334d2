#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// One iteration of a loop, as it bears on one carried variable. Each value that the variable takes
/// is a *version*, a symbol of its own. A *traced* expression has versions in place of the
/// variable, and has the `Let`s that depend on those written out. It points into the loop.
struct VariableTrace {
  VariableTrace(const ir::Stmt& loop, ir::Expr variable);

  struct Assignment {
    const ir::Stmt* stmt = nullptr;
    const ir::Block* block = nullptr;    ///< The one in which it stands.
    ir::Expr before;                     ///< The version that holds when it starts.
    ir::Expr after;                      ///< And when it ends.
    ir::Expr value;                      ///< Traced.
    std::vector<ir::Expr> conditions;    ///< Those of the branches around it, traced.
    std::vector<const ir::Stmt*> loops;  ///< Those around it, within the iteration.
    /// Other variables that have changed since they were read beside this one, so that their names
    /// in a traced expression may stand for old values.
    ir::ExprSet stale;
  };

  /// A component of an `Apply` that takes the variable, or the result of an earlier such one.
  struct Application {
    const ir::Stmt* stmt = nullptr;
    std::size_t position = 0;  ///< Among the operands.
    ir::Expr operand;          ///< Traced.
  };

  std::vector<Assignment> assignmentsTo(ir::Expr target) const;
  /// True if `traced` depends on the variable.
  bool depends(ir::Expr traced) const { return mentionsAny(traced, affected); }

  ir::Expr variable;
  ir::ExprSet affected;                 ///< The versions and the results of applications, too.
  std::vector<Assignment> assignments;  ///< To any variable, in order.
  /// By the symbol that stands for the result.
  std::unordered_map<ir::Expr, Application> applications;
  /// The indices and then the operands of each statement but a `Let`, traced.
  std::unordered_map<const ir::Stmt*, std::vector<ir::Expr>> uses;
};

}  // namespace ndk::middle

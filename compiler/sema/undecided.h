#pragma once

#include <string>

#include "compiler/ir/traverse.h"
#include "compiler/sema/value.h"

namespace ndk::sema {

/// The leaves that are constants only in some instances, or for some callers. While checking, a
/// rule that needs a constant accepts an expression made of them.
class Undecided {
 public:
  void mark(Expr leaf) { leaves_.insert(leaf); }
  /// A new leaf, already marked.
  Expr fresh(ir::Context& exprs, std::string_view name, Type type) {
    return *leaves_.insert(exprs.variable(std::string(name), type)).first;
  }
  /// True if `expr` is not a constant, but would be one if the marked leaves were.
  bool covers(Expr expr) const {
    if (leaves_.empty() || expr.op() == ir::Op::Constant) return false;
    return !ir::anyNode(expr, [&](Expr node) {
      return node.operands().empty() && node.op() != ir::Op::Constant && !leaves_.contains(node);
    });
  }

  /// True if `expr` is fixed for a call, given that the marked leaves are.
  bool mayBeFixed(Expr expr) const {
    return expr.isLaunchInvariant() || !ir::anyNode(expr, [&](Expr node) {
             return node.op() == ir::Op::Variable && !leaves_.contains(node);
           });
  }

 private:
  ir::ExprSet leaves_;
};

}  // namespace ndk::sema

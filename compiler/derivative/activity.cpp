#include "compiler/derivative/activity.h"

#include <algorithm>
#include <utility>

namespace ndk::derivative {

using namespace ir;

Activity::Activity(const Draft& draft) : kernel_(draft.kernel) {
  for (const ArrayId input : draft.inputs) {
    if (hasDerivative(kernel_[input].type)) arrays_.insert(input);
  }
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    inactive_.clear();
    forEachStmt(kernel_.body, [&](const Stmt& stmt) { hasGrown |= visit(stmt); });
  }
}

bool Activity::visit(const Stmt& stmt) {
  const auto isActiveValue = [&](Expr value) { return value && isActive(value); };
  const bool takesActive = std::ranges::any_of(stmt.operands, isActiveValue);
  bool hasGrown = stmt.isWrite() && takesActive && arrays_.insert(stmt.array).second;
  bool givesActive = stmt.kind != StmtKind::For && takesActive;
  if (stmt.isAccess()) {
    const std::optional<Modes>& modes = kernel_[stmt.site].modes;
    givesActive = isActive(stmt.array) || (modes && isActiveValue(modes->outside));
  }
  if (!givesActive) return hasGrown;
  for (const Expr result : stmt.target ? std::vector{stmt.target} : stmt.results)
    hasGrown |= active_.insert(result).second;
  return hasGrown;
}

bool Activity::isActive(Expr expr) {
  if (active_.contains(expr)) return true;
  if (inactive_.contains(expr)) return false;
  const bool flows = flowsInto(expr);
  (flows ? active_ : inactive_).insert(expr);
  return flows;
}

bool Activity::flowsInto(Expr node) {
  if (node.op() == Op::Scalar) return isActive(static_cast<ArrayId>(node.tag()));
  if (node.type() == Type::Bool) return false;
  return std::ranges::any_of(node.operands(), [&](Expr operand) {
    const bool rounds = isFloat(operand.type()) && !hasDerivative(node.type());
    return (!rounds || node.op() == Op::Bitcast) && isActive(operand);
  });
}

}  // namespace ndk::derivative

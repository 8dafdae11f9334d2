#include "compiler/derivative/activity.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ndk::derivative {

using namespace ir;

namespace {

/// False for a comparison, and for a conversion to an integer.
bool carriesChange(Expr node, Expr operand) {
  const bool rounds = isFloat(operand.type()) && !hasDerivative(node.type());
  return node.type() != Type::Bool && (!rounds || node.op() == Op::Bitcast);
}

}  // namespace

Activity::Activity(const Draft& draft)
    : kernel_(draft.kernel), usefulArrays_(draft.outputs.begin(), draft.outputs.end()) {
  std::vector<const Stmt*> all;
  forEachStmt(kernel_.body, [&](const Stmt& stmt) { all.push_back(&stmt); });
  const auto count = [&] { return useful_.size() + usefulArrays_.size(); };
  for (std::size_t before = 0; std::exchange(before, count()) != count();) {
    for (const Stmt* stmt : all | std::views::reverse) markUseful(*stmt);
  }
  for (const ArrayId input : draft.inputs) {
    if (hasDerivative(kernel_[input].type)) arrays_.insert(input);
  }
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    inactive_.clear();
    forEachStmt(kernel_.body, [&](const Stmt& stmt) { hasGrown |= visit(stmt); });
  }
}

void Activity::markUseful(const Stmt& stmt) {
  const auto isUseful = [&](Expr variable) { return variable && useful_.contains(variable); };
  const bool gives = stmt.kind != StmtKind::For &&
                     (isUseful(stmt.target) || std::ranges::any_of(stmt.results, isUseful));
  if (gives && stmt.isAccess()) {
    usefulArrays_.insert(stmt.array);
    if (const Expr outside = kernel_[stmt.site].modes.value_or(Modes()).outside)
      markUseful(outside);
  }
  if (!gives && !(stmt.isWrite() && usefulArrays_.contains(stmt.array))) return;
  for (const Expr operand : stmt.operands) markUseful(operand);
}

void Activity::markUseful(Expr node) {
  if (!useful_.insert(node).second) return;
  for (const Expr operand : node.operands()) {
    if (carriesChange(node, operand)) markUseful(operand);
  }
}

bool Activity::visit(const Stmt& stmt) {
  const auto isActiveValue = [&](Expr value) { return value && isActive(value); };
  const bool takesActive = std::ranges::any_of(stmt.operands, isActiveValue);
  bool hasGrown = stmt.isWrite() && takesActive && usefulArrays_.contains(stmt.array) &&
                  arrays_.insert(stmt.array).second;
  bool givesActive = stmt.kind != StmtKind::For && takesActive;
  if (stmt.isAccess()) {
    const std::optional<Modes>& modes = kernel_[stmt.site].modes;
    givesActive = isActive(stmt.array) || (modes && isActiveValue(modes->outside));
  }
  if (!givesActive) return hasGrown;
  for (const Expr result : stmt.target ? std::vector{stmt.target} : stmt.results)
    hasGrown |= useful_.contains(result) && active_.insert(result).second;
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
  return std::ranges::any_of(node.operands(), [&](Expr operand) {
    return carriesChange(node, operand) && isActive(operand);
  });
}

}  // namespace ndk::derivative

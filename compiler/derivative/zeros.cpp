#include "compiler/derivative/zeros.h"

#include <algorithm>

#include <utility>

#include "compiler/derivative/elements.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// `sum` without its term `variable`, or null if it has none.
Expr withoutTerm(Expr sum, Expr variable) {
  if (sum.op() != Op::Add && sum.op() != Op::Sub) return {};
  if (sum[0] == variable) return sum.op() == Op::Add ? sum[1] : -sum[1];
  if (sum[1] == variable) return sum.op() == Op::Add ? sum[0] : Expr();
  const Expr rest = withoutTerm(sum[0], variable);
  return rest ? binary(sum.op(), rest, sum[1]) : rest;
}

/// A loop of sizes alone is left out: it is empty only for a whole call, and masks cost time.
bool maySkipBody(const Stmt& stmt) {
  return stmt.kind == StmtKind::If || stmt.kind == StmtKind::Loop ||
         (stmt.kind == StmtKind::For &&
          !std::ranges::all_of(stmt.operands, &Expr::isLaunchInvariant));
}

class MaskFinder {
 public:
  MaskFinder(const Draft& draft, Zeros& zeros) : draft_(draft), zeros_(zeros) {}

  /// `depth` counts the statements around that may skip their bodies.
  void visit(const Block& block, int depth) {
    for (const Stmt& stmt : block) {
      if (draft_.isLinear(stmt)) visitLinear(stmt, depth);
      const int inner = depth + (maySkipBody(stmt) ? 1 : 0);
      visit(stmt.body, inner);
      visit(stmt.otherwise, inner);
    }
  }

 private:
  void visitLinear(const Stmt& stmt, int depth) {
    for (const Expr result : stmt.results) variableDepths_[result] = depth;
    if (stmt.kind == StmtKind::Allocate) arrayDepths_[stmt.array] = depth;
    const bool isRead = stmt.kind == StmtKind::Load;
    const bool clears = stmt.kind == StmtKind::Store && !zeros_.firstStores.contains(stmt.site);
    if (((isRead || clears) && depth > arrayDepths_[stmt.array]) ||
        (isRead && zeros_.isMasked(stmt)))
      zeros_.maskedArrays.insert(stmt.array);
    if (stmt.operands.empty() || stmt.kind == StmtKind::Allocate) return;
    const Expr increment = incrementOf(stmt);
    if (stmt.target && !increment && depth > variableDepths_[stmt.target])
      zeros_.maskedVariables.insert(stmt.target);
    ExprSet seen[2];
    mark(increment ? increment : stmt.operands[0], zeros_.isMasked(stmt), depth, seen);
  }

  void mark(Expr node, bool isMasked, int depth, ExprSet (&seen)[2]) {
    if (!seen[isMasked ? 1 : 0].insert(node).second) return;
    if (draft_.linearVariables.contains(node) && (isMasked || depth > variableDepths_[node]))
      zeros_.maskedVariables.insert(node);
    for (const Expr operand : node.operands())
      mark(operand, isMasked || node.op() == Op::Select, depth, seen);
  }

  const Draft& draft_;
  Zeros& zeros_;
  std::unordered_map<Expr, int> variableDepths_;
  std::map<ArrayId, int> arrayDepths_;
};

}  // namespace

Zeros::Zeros(const Draft& draft) {
  for (const ArrayId array : draft.linearArrays) {
    for (const Stmt* write : firstWrites(draft, draft.kernel.body, array))
      firstStores.insert(write->site);
  }
  const auto count = [&] { return maskedVariables.size() + maskedArrays.size(); };
  for (std::size_t before = 1; std::exchange(before, count()) != count();)
    MaskFinder(draft, *this).visit(draft.kernel.body, 0);
}

bool Zeros::isMasked(const Stmt& linear) const {
  if (linear.isWrite()) return maskedArrays.contains(linear.array);
  return maskedVariables.contains(linear.target ? linear.target : linear.results[0]);
}

Expr incrementOf(const Stmt& assignment) {
  if (!assignment.target) return {};
  const Expr value = assignment.operands[0], target = assignment.target;
  Expr increment = withoutTerm(value, target);
  if (value.op() == Op::Complex) {
    const Expr real = withoutTerm(value[0], unary(Op::Real, target));
    const Expr imag = withoutTerm(value[1], unary(Op::Imag, target));
    if (real && imag) increment = binary(Op::Complex, real, imag);
  }
  return increment && !mentions(increment, target) ? increment : Expr();
}

}  // namespace ndk::derivative

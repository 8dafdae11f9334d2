#include "compiler/analysis/cost.h"

namespace ndk::middle {
namespace {

using namespace ir;

int costOf(Expr node) {
  if (node.operands().empty() || node.isLaunchInvariant()) return 0;
  if (node.op() == Op::Math && node.function() > MathFunction::Rint) return kCallOperations;
  return node.op() == Op::Div && isFloat(node.type()) ? kCallOperations / 2 : 1;
}

}  // namespace

int operationsIn(const Block& block) {
  int count = 0;
  ExprSet seen;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert || stmt.kind == StmtKind::For) return;
    for (const Expr operand : stmt.operands)
      forEachNode(operand, seen, [&](Expr node) { count += costOf(node); });
  });
  return count;
}

}  // namespace ndk::middle

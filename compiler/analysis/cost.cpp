#include "compiler/analysis/cost.h"

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/queries.h"

namespace ndk::middle {

using namespace ir;

int operationsIn(const Block& block) {
  int count = 0;
  ExprSet seen;
  const auto add = [&](Expr node) {
    if (!node.operands().empty() && !node.isLaunchInvariant()) count += cpuInstructionsOf(node);
  };
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert || stmt.kind == StmtKind::For) return;
    for (const Expr operand : stmt.operands) forEachNode(operand, seen, add);
  });
  return count;
}

int gpuInstructionsPerIteration(const Stmt& loop) {
  int count = 0;
  ExprSet changing = changingIn(loop);
  ExprSet seen;
  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Report || stmt.kind == StmtKind::Print)
      count += kGpuCallInstructions;
    if (stmt.isAccess()) ++count;
    forEachUse(stmt, [&](Expr use) {
      forEachNode(use, seen, [&](Expr node) {
        if (node.isMutable()) changing.insert(node);
      });
    });
  });
  for (const Expr node :
       analyseUniformity(loop.body, std::move(changing), Execution::Separate).varying) {
    if (!node.operands().empty()) count += gpuInstructionsOf(node);
  }
  return count;
}

}  // namespace ndk::middle

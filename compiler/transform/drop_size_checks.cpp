#include "compiler/transform/drop_size_checks.h"

namespace ndk::middle {

using namespace ir;

bool isSettledSizeCheck(Workspace& work, const Stmt& stmt) {
  return stmt.kind == StmtKind::Assert && work.request.kernel[stmt.site].isAboutSizes &&
         work.assume.require(stmt.operands[0]);
}

void dropSizeChecks(Workspace& work, Kernel& kernel) {
  expandStmts(kernel.body, [&](Stmt stmt, Block& out) {
    if (!isSettledSizeCheck(work, stmt)) out.push_back(std::move(stmt));
  });
}

}  // namespace ndk::middle

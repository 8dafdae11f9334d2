#include "compiler/transform/drop_size_checks.h"

namespace ndk::middle {

using namespace ir;

void dropSizeChecks(Workspace& work, Kernel& kernel) {
  expandStmts(kernel.body, [&](Stmt stmt, Block& out) {
    const bool holds = stmt.kind == StmtKind::Assert && kernel[stmt.site].isAboutSizes &&
                       work.assume.require(stmt.operands[0]);
    if (!holds) out.push_back(std::move(stmt));
  });
}

}  // namespace ndk::middle

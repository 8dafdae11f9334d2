#include "compiler/lower/gpu/choose_unrolling.h"

#include "compiler/plan/gpu/unroll_factor.h"

namespace ndk::middle {

void chooseUnrolling(Workspace&, ir::Function& function) {
  ir::forEachStmt(function.body, [](ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::For && stmt.unroll == 0) stmt.unroll = unrollFactorFor(stmt);
  });
}

}  // namespace ndk::middle

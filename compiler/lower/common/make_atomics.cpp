#include "compiler/lower/common/make_atomics.h"

namespace ndk::middle {

using namespace ir;

void makeAtomics(Workspace& work, Stage& stage) {
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (stmt.kind == StmtKind::GroupScan) stmt.kind = StmtKind::Atomic;
    if (!stmt.contends) return;
    work.remark({Remark::AtomicUpdates, stmt.site});
    stmt = makeAtomic({}, elementOf(stmt), stmt.combine,
                      {convert(stmt.operands[0], work[stmt.array].type)});
  });
}

}  // namespace ndk::middle

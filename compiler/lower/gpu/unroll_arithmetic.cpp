#include "compiler/lower/gpu/unroll_arithmetic.h"

#include "compiler/plan/gpu/arithmetic_loops.h"

namespace ndk::middle {

using namespace ir;

void unrollArithmeticLoops(Workspace& work, Stage& stage) {
  if (!work.assume.isInformed()) return;
  forEachStmt(stage.body, [](Stmt& loop) {
    if (loop.kind == StmtKind::For && loop.unroll == 0) loop.unroll = unrollOfArithmetic(loop);
  });
}

}  // namespace ndk::middle

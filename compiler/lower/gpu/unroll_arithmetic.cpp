#include "compiler/lower/gpu/unroll_arithmetic.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/ir/cost.h"

namespace ndk::middle {

using namespace ir;

void unrollArithmeticLoops(Workspace& work, Stage& stage) {
  if (!work.assume.isInformed()) return;
  const auto isCheapStep = [](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Assign) return false;
    return stmt.operands[0].depth() <= 4 && costOf(stmt.operands[0]) == Cost::Plain;
  };
  forEachStmt(stage.body, [&](Stmt& loop) {
    if (loop.kind != StmtKind::For || loop.unroll != 0 || loop.body.size() > 8) return;
    ExprSet changing = declaredIn(loop.body);
    changing.insert(loop.results[0]);
    const auto isFixedLoad = [&](const Stmt& stmt) {
      const auto changes = [&](Expr index) { return mentionsAny(index, changing); };
      return stmt.kind == StmtKind::Load && std::ranges::none_of(stmt.indices, changes);
    };
    const auto steps = std::ranges::count_if(loop.body, isCheapStep);
    if (steps + std::ranges::count_if(loop.body, isFixedLoad) == std::ssize(loop.body))
      loop.unroll = steps <= 2 ? 32 : 8;
  });
}

}  // namespace ndk::middle

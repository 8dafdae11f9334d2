#include "compiler/plan/gpu/arithmetic_loops.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/ir/cost.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isCheapStep(const Stmt& stmt) {
  if (stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Assign) return false;
  return stmt.operands[0].depth() <= kMostArithmeticDepth &&
         costOf(stmt.operands[0]) == Cost::Plain;
}

}  // namespace

int unrollOfArithmetic(const Stmt& loop) {
  if (loop.body.size() > kMostArithmeticStatements) return 0;
  const ExprSet changing = changingIn(loop);
  const auto isFixedLoad = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Load && !mentionsAny(stmt.indices, changing);
  };
  const auto steps = std::ranges::count_if(loop.body, isCheapStep);
  if (steps + std::ranges::count_if(loop.body, isFixedLoad) != std::ssize(loop.body)) return 0;
  return steps <= kMostTinyLoopSteps ? kTinyLoopUnroll : kArithmeticUnroll;
}

}  // namespace ndk::middle

#include "compiler/analysis/splitting.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/loops.h"

namespace ndk::middle {

using namespace ir;

bool hasFixedBounds(const Stmt& loop) {
  return isSizeExpr(loop.operands[0]) && isSizeExpr(loop.operands[1]);
}

bool isObservable(const Block& block) {
  return hasEffects(block) || contains(block, StmtKind::Assert);
}

bool isRepeatable(std::span<const Stmt> before, const Stmt& loop) {
  const std::set<ArrayId> written = arraysWritten(loop.body);
  const auto forbids = [&](const Stmt& stmt) {
    return stmt.isWrite() || stmt.kind == StmtKind::Print || stmt.kind == StmtKind::Allocate ||
           (stmt.kind == StmtKind::Load && written.contains(stmt.array));
  };
  return std::ranges::none_of(before, [&](const Stmt& stmt) { return anyStmt(stmt, forbids); });
}

Block slice(const Block& block, std::size_t begin, std::size_t end) {
  return {block.begin() + static_cast<std::ptrdiff_t>(begin),
          block.begin() + static_cast<std::ptrdiff_t>(end)};
}

const Stmt* soleInnerLoop(Workspace& work, const Stmt& outer) {
  if (outer.body.empty() || outer.body.back().kind != StmtKind::For) return nullptr;
  const Stmt& inner = outer.body.back();
  const Block before = slice(outer.body, 0, outer.body.size() - 1);
  const auto isPlain = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Assert ||
           (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable());
  };
  if (!std::ranges::all_of(before, isPlain) || !isRepeatable(before, inner)) return nullptr;
  return examineLoop(work, inner).isParallel() ? &inner : nullptr;
}

bool canCutBefore(const Stage& stage, std::size_t statement) {
  return !stage.isChunked && stage.axes.size() < kMaxRank &&
         !contains(slice(stage.body, 0, statement), StmtKind::Allocate);
}

bool canSplit(Workspace& work, const Stage& stage, std::size_t statement) {
  const Stmt& loop = stage.body[statement];
  return loop.kind == StmtKind::For && hasFixedBounds(loop) &&
         examineLoop(work, loop).isParallel() && canCutBefore(stage, statement);
}

}  // namespace ndk::middle

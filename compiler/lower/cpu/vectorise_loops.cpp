#include "compiler/lower/cpu/vectorise_loops.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/lower/cpu/peel_edges.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// LLVM must not regroup a float product, which only the lanes of a vector loop may share.
void allowReordering(Stmt& loop, const LoopFacts& facts) {
  forEachStmt(loop.body, [&](Stmt& stmt) {
    const auto sum = std::ranges::find(facts.reducers, stmt.target, &Reducer::variable);
    if (sum == facts.reducers.end()) return;
    if (sum->combine == Combine::Mul && isFloat(stmt.target.type()) && !loop.isVectorLoop()) return;
    stmt = makeUpdate(stmt.target, sum->combine, updateOf(stmt)->operand);
    stmt.reorder = true;
  });
}

}  // namespace

void vectoriseLoops(Workspace& work, CpuLaunch& launch) {
  const CpuSchedule& schedule = launch.schedule;
  Block& item = launch.stage.body;
  if (schedule.vectors > 0)
    return forEachStmt(item, [](Stmt& stmt) { stmt.loopKind = LoopKind::Serial; });
  expandStmts(item, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For) return out.push_back(std::move(stmt));
    const LoopFacts facts = examineLoop(work, stmt);
    stmt.loopKind = LoopKind::Serial;
    if (const auto chosen = schedule.loops.find(stmt.results[0]); chosen != schedule.loops.end()) {
      if (chosen->second.isVector) stmt.loopKind = LoopKind::Vector;
      stmt.unroll = chosen->second.unroll;
    }
    if (facts.isParallel()) allowReordering(stmt, facts);
    std::optional<PeeledLoop> parts =
        stmt.isVectorLoop() ? peelEdges(work, stmt, stmt.operands[1]) : std::nullopt;
    if (!parts) return out.push_back(std::move(stmt));
    out.push_back(std::move(parts->interior));
    out.push_back(std::move(parts->edges));
  });
}

}  // namespace ndk::middle

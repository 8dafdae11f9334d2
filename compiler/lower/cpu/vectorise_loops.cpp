#include "compiler/lower/cpu/vectorise_loops.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/lower/cpu/keep_calls.h"
#include "compiler/lower/cpu/peel_edges.h"
#include "compiler/plan/cpu/non_temporal.h"
#include "compiler/plan/cpu/vectors.h"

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

void unmarkLoops(Block& block) {
  forEachStmt(block, [](Stmt& stmt) { stmt.loopKind = LoopKind::Serial; });
}

}  // namespace

void vectoriseLoops(Workspace& work, CpuLaunch& launch) {
  Stage& stage = launch.stage;
  if (launch.schedule.vectors > 0) return unmarkLoops(stage.body);
  std::unordered_map<Expr, int> chosen;
  Traffic traffic(work, stage);
  chooseLoops(work, stage, traffic, stage.body, chosen);
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For) return out.push_back(std::move(stmt));
    const LoopFacts facts = examineLoop(work, stmt);
    const auto found = chosen.find(stmt.results[0]);
    stmt.loopKind = found != chosen.end() ? LoopKind::Vector : LoopKind::Serial;
    if (facts.isParallel()) allowReordering(stmt, facts);
    if (!stmt.isVectorLoop()) {
      if (isTinyAndScattered(stmt.body)) stmt.unroll = 4;
      return out.push_back(std::move(stmt));
    }
    stmt.unroll = found->second;
    std::optional<Interior> parts = splitOffEdges(work, stmt, stmt.operands[1]);
    if (!parts) return out.push_back(std::move(stmt));
    out.push_back(std::move(parts->loop));
    out.push_back(std::move(parts->edges));
  });
  keepRepeatedCalls(work, stage.body);
  forEachStmt(stage.body, [&](Stmt& loop) {
    if (!loop.isVectorLoop()) return;
    const Dimension run{loop.results[0], tripsOf(work, loop)};
    streamStores(work, stage, loop.body, run, work.itemCount(stage.axes) * run.extent);
  });
}

}  // namespace ndk::middle

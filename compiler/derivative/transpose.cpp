#include "compiler/derivative/transpose.h"

#include <ranges>

#include "compiler/derivative/adjoints.h"
#include "compiler/derivative/checkpoints.h"
#include "compiler/derivative/replay.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/whole_arrays.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// Each level of loops replays those inside it, so the work grows quickly with their depth.
constexpr int kMostVisitedStatements = 400'000;

class Transposer {
 public:
  explicit Transposer(Draft& draft) : draft_(draft), zeros_(draft) {}

  Block reverse(const Block& block, const Sinks& sinks) {
    spend(block);
    for (const Stmt& stmt : block) {
      if (stmt.kind != StmtKind::Allocate) continue;
      around_.depths[stmt.array] = around_.loops.size();
      if (!stmt.operands.empty()) draft_.usedExtents[stmt.array] = stmt.operands;
    }
    Adjoints adjoints(draft_, zeros_);
    Between between;
    std::vector<Block> forward;
    for (const Stmt& stmt : block | std::views::reverse) {
      if (!draft_.holdsLinear(stmt)) {
        forward.push_back(neededOf(stmt, between));
      } else if (draft_.isLinear(stmt)) {
        forEachUse(stmt, [&](Expr use) { between.live.use(use); });
        adjoints.transpose(stmt);
      } else if (asSwap(draft_.kernel, stmt)) {
        adjoints.close({}, {stmt});
      } else {
        forward.push_back(reverseCompound(stmt, adjoints, between));
      }
    }
    Block code;
    for (Block& part : forward | std::views::reverse) append(code, std::move(part));
    append(code, adjoints.finish(sinks));
    return code;
  }

 private:
  void spend(const Block& block) {
    if ((visited_ += statementCount(block)) <= kMostVisitedStatements) return;
    throw Refusal{draft_.rangeOf(block.back()),
                  "the loops and branches here are too many, or lie too deep in each other",
                  "split the kernel into several, and call them in turn"};
  }

  /// Declarations stay, since a replay may write what nothing reads.
  Block neededOf(const Stmt& stmt, Between& between) const {
    const bool isLet = stmt.kind == StmtKind::Let;
    if (isLet && draft_.hindsight.contains(stmt.results[0])) between.live.use(stmt.results[0]);
    Block code{stmt};
    slice(draft_, code, between.live);
    between.written.merge(outerArraysWritten(code));
    if (!code.empty()) return code;
    if (isLet && stmt.results[0].isMutable())
      return {makeLet(stmt.results[0], draft_.context().integer(0, stmt.results[0].type()))};
    return stmt.kind == StmtKind::Allocate ? Block{stmt} : Block();
  }

  /// Gives the forward sweep.
  Block reverseCompound(const Stmt& stmt, Adjoints& adjoints, Between& between) {
    const Sinks sinks = adjoints.open(stmt);
    Sweeps sweeps = sweepsOf(draft_, stmt, around_, between,
                             [&](const Block& block) { return reverse(block, sinks); });
    Live needs = linearEffectsOf(draft_, sweeps.backward);
    slice(draft_, sweeps.backward, needs);
    const Live atStart = changedBy(draft_, stmt, needs);
    std::erase_if(needs.arrays, [&](ArrayId array) { return atStart.arrays.contains(array); });
    between.live.add(needs);
    Block forward;
    for (const Stmt& part : sweeps.forward | std::views::reverse) {
      const Block needed = neededOf(part, between);
      forward.insert(forward.begin(), needed.begin(), needed.end());
    }
    between.live.add(atStart);
    for (const ArrayId array : outerArraysWritten(sweeps.backward)) {
      if (!draft_.linearArrays.contains(array)) between.written.insert(array);
    }
    adjoints.close(sinks, std::move(sweeps.backward));
    return forward;
  }

  Draft& draft_;
  Zeros zeros_;
  Surroundings around_;
  int visited_ = 0;
};

}  // namespace

void transpose(Draft& draft) {
  draft.kernel.body = Transposer(draft).reverse(draft.kernel.body, {});
}

}  // namespace ndk::derivative

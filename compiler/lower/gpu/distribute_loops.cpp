#include "compiler/lower/gpu/distribute_loops.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/transform/jam.h"

namespace ndk::middle {
namespace {

using namespace ir;

class LoopSharer {
 public:
  LoopSharer(Workspace& work, const Team& team, const ThreadMap& map, const Block& body)
      : work_(work), team_(team), lane_(map.teamLane()), written_(arraysWritten(body)) {}

  Block run(Block block) {
    Block out;
    for (Stmt& stmt : block) {
      const auto shared = stmt.kind == StmtKind::For
                              ? std::ranges::find(team_.loops, stmt.results[0], &TeamLoop::root)
                              : team_.loops.end();
      if (shared == team_.loops.end() && holdsSharedLoop(stmt)) {
        repeatTogether(std::move(stmt), out);
        continue;
      }
      orderAccesses(stmt, out);
      if (shared != team_.loops.end()) {
        share(std::move(stmt), *shared, out);
      } else if (hasEffects(stmt)) {
        out.push_back(makeIf(eq(lane_, 0), {std::move(stmt)}));
      } else {
        out.push_back(std::move(stmt));
      }
    }
    return out;
  }

 private:
  bool holdsSharedLoop(const Stmt& stmt) const {
    return anyStmt(stmt.body, [&](const Stmt& inner) {
      return inner.kind == StmtKind::For &&
             std::ranges::count(team_.loops, inner.results[0], &TeamLoop::root) != 0;
    });
  }

  void repeatTogether(Stmt loop, Block& out) {
    if (!reads_.empty() || !writes_.empty()) wait(out);
    loop.body = run(std::move(loop.body));
    if (!reads_.empty() || !writes_.empty()) wait(loop.body);
    out.push_back(std::move(loop));
  }

  void wait(Block& out) {
    out.push_back(makeBarrier());
    reads_.clear();
    writes_.clear();
  }

  /// An item sees its own writes, though other lanes made them.
  void orderAccesses(const Stmt& stmt, Block& out) {
    const bool clashes = anyStmt(stmt, [&](const Stmt& inner) {
      return inner.isAccess() &&
             (writes_.contains(inner.array) || (inner.isWrite() && reads_.contains(inner.array)));
    });
    if (clashes) wait(out);
    anyStmt(stmt, [&](const Stmt& inner) {
      if (inner.isAccess() && written_.contains(inner.array) &&
          work_[inner.array].space != Space::Local) {
        (inner.isWrite() ? writes_ : reads_).insert(inner.array);
      }
      return false;
    });
  }

  void share(Stmt root, const TeamLoop& shared, Block& out) {
    const std::vector<Reducer> sums = examineLoop(work_, root).reducers;
    ExprMap parts;
    for (const auto& [sum, combine] : sums) {
      parts[sum] = work_.context.mutableVariable(sum.name(), sum.type());
      out.push_back(makeLet(parts[sum], identityOf(work_.context, combine, sum.type())));
    }
    Block loops{std::move(root)};
    substitute(loops, parts);
    expandStmts(loops, [&](Stmt stmt, Block& into) {
      if (stmt.kind != StmtKind::For || stmt.results[0] != shared.counter)
        return into.push_back(std::move(stmt));
      if (shared.lead) return append(into, afterLead(stmt, shared));
      if (shared.maskedGroups > 1) return into.push_back(severalAtATime(stmt, shared));
      append(into, shared.heldGroups > 0 ? writtenOut(stmt, shared) : strided(stmt, shared));
    });
    append(out, std::move(loops));
    Block updates;
    for (const auto& [sum, combine] : sums) {
      const Expr total = work_.context.variable(sum.name(), sum.type());
      out.push_back({.kind = StmtKind::GroupReduce,
                     .results = {total},
                     .operands = {parts[sum]},
                     .combine = combine});
      updates.push_back(makeUpdate(sum, combine, total));
    }
    append(out, std::move(updates));
  }

  /// The rounds of `loop` that make up one group.
  Block rounds(const Stmt& loop, const Block& body, Expr group, int adjacent) {
    const Expr lane = work_.newIndex("lane");
    const Expr counter = loop.operands[0] + group * adjacent + lane;
    return jam(work_, freshCopy(work_.context, body, {{loop.results[0], counter}}), lane, adjacent);
  }

  Block strided(const Stmt& loop, const TeamLoop& shared) {
    const Expr trips = tripsOf(work_, loop), groups = trips / shared.adjacent;
    const Expr step = work_.integer(team_.lanes), group = work_.newIndex(loop.results[0].name());
    Block out{makeFor(group, lane_, groups, step, rounds(loop, loop.body, group, shared.adjacent))};
    out.back().unroll = shared.unroll;
    if (work_.isMultiple(trips, shared.adjacent)) return out;
    const Expr single = work_.newIndex(loop.results[0].name());
    out.push_back(makeFor(single, groups * shared.adjacent + lane_, trips, step,
                          rounds(loop, loop.body, single, 1)));
    out.back().unroll = 1;
    return out;
  }

  Block afterLead(const Stmt& loop, const TeamLoop& shared) {
    Stmt lead = loop, rest = loop;
    rest.operands[0] = loop.operands[0] + shared.lead;
    lead.operands[1] = min(rest.operands[0], loop.operands[1]);
    lead.loopKind = rest.loopKind = LoopKind::Serial;
    Block out = strided(lead, {.unroll = 1});
    append(out, strided(rest, shared));
    return out;
  }

  Stmt severalAtATime(const Stmt& loop, const TeamLoop& shared) {
    const Expr trips = tripsOf(work_, loop), round = work_.newIndex("round");
    const Expr first = work_.newIndex(loop.results[0].name());
    Block body = maskedRounds(loop, first + round * team_.lanes, trips, 1);
    Stmt several = makeFor(first, lane_, trips, work_.integer(shared.maskedGroups * team_.lanes),
                           jam(work_, body, round, shared.maskedGroups));
    several.unroll = 1;
    return several;
  }

  Block writtenOut(const Stmt& loop, const TeamLoop& shared) {
    const Expr groups = tripsOf(work_, loop) / shared.adjacent, round = work_.newIndex("round");
    const bool isExact = work_.assume.require(eq(groups, shared.heldGroups * team_.lanes));
    const int whole = isExact ? shared.heldGroups : shared.heldGroups - 1;
    Block out;
    if (whole > 0) {
      out = jam(work_, rounds(loop, loop.body, lane_ + round * team_.lanes, shared.adjacent), round,
                whole);
    }
    if (isExact) return out;
    append(out, maskedRounds(loop, lane_ + whole * team_.lanes, groups, shared.adjacent));
    return out;
  }

  /// A `group` past the end repeats the last one, to no effect.
  Block maskedRounds(const Stmt& loop, Expr group, Expr groups, int adjacent) {
    const Expr active = lt(group, groups);
    const std::vector<Expr> sums = assignedBy(loop);
    Block masked = loop.body;
    maskEffects(masked, active);
    forEachStmt(masked, [&](Stmt& stmt) {
      if (!stmt.target || std::ranges::count(sums, stmt.target) == 0) return;
      const auto [combine, operand] = *updateOf(stmt);
      stmt =
          makeUpdate(stmt.target, combine,
                     select(active, operand, identityOf(work_.context, combine, operand.type())));
    });
    return rounds(loop, masked, min(group, groups - 1), adjacent);
  }

  Workspace& work_;
  const Team& team_;
  Expr lane_;
  std::set<ArrayId> written_;
  std::set<ArrayId> reads_;  ///< Since the last barrier.
  std::set<ArrayId> writes_;
};

}  // namespace

void distributeLoops(Workspace& work, GpuLaunch& launch) {
  if (launch.schedule.team.lanes == 1) return;
  Block& body = launch.stage.body;
  LoopSharer sharer(work, launch.schedule.team, *launch.map, body);
  body = sharer.run(std::move(body));
}

}  // namespace ndk::middle

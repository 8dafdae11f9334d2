#include "compiler/lower/gpu/distribute_loops.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/lower/gpu/share_scan.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/transform/jam.h"
#include "compiler/transform/mask_effects.h"

namespace ndk::middle {
namespace {

using namespace ir;

class LoopDistributor {
 public:
  LoopDistributor(Workspace& work, const ReductionGroup& group, const ThreadMap& map,
                  const Block& body)
      : work_(work), group_(group), lane_(map.groupLane()), written_(arraysWritten(body)) {}

  Block run(Block block) {
    Block out;
    for (Stmt& stmt : block) {
      const auto shared = stmt.kind == StmtKind::For
                              ? std::ranges::find(group_.loops, stmt.results[0], &SharedLoop::root)
                              : group_.loops.end();
      if (shared == group_.loops.end() && needsEveryLane(stmt)) {
        repeatTogether(std::move(stmt), out);
        continue;
      }
      orderAccesses(stmt, out);
      if (shared != group_.loops.end() && shared->isScan) {
        append(out, shareScan(work_, stmt, *shared, {lane_, work_.integer(group_.lanes)}));
      } else if (shared != group_.loops.end()) {
        share(std::move(stmt), *shared, out);
      } else if (hasOuterEffects(work_, stmt)) {
        out.push_back(makeIf(eq(lane_, 0), {std::move(stmt)}));
      } else {
        out.push_back(std::move(stmt));
      }
    }
    return out;
  }

 private:
  bool needsEveryLane(const Stmt& stmt) const {
    if (stmt.kind == StmtKind::For && !suitsWholeGroup(work_, stmt)) return true;
    return anyStmt(stmt.body, [&](const Stmt& inner) {
      return inner.kind == StmtKind::For &&
             std::ranges::count(group_.loops, inner.results[0], &SharedLoop::root) != 0;
    });
  }

  /// Every lane runs all the iterations of a loop around shared ones, or of one whose values
  /// they all need.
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

  void share(Stmt root, const SharedLoop& shared, Block& out) {
    ExprMap parts;
    for (const auto& [sum, combine] : shared.sums) {
      parts[sum] = work_.context.mutableVariable(sum.name(), sum.type());
      out.push_back(makeLet(parts[sum], identityOf(work_.context, combine, sum.type())));
    }
    Block loops{std::move(root)};
    substitute(loops, parts);
    expandStmts(loops, [&](Stmt stmt, Block& into) {
      if (stmt.kind != StmtKind::For || stmt.results[0] != shared.induction)
        return into.push_back(std::move(stmt));
      if (shared.peel) return append(into, afterPeel(stmt, shared));
      if (shared.maskedPackets > 1) return into.push_back(severalAtATime(stmt, shared));
      append(into,
             shared.packetsInRegisters > 0 ? writtenOut(stmt, shared) : strided(stmt, shared));
    });
    append(out, std::move(loops));
    Block updates;
    for (const auto& [sum, combine] : shared.sums) {
      const Expr total = work_.context.variable(sum.name(), sum.type());
      out.push_back({.kind = StmtKind::GroupReduce,
                     .results = {total},
                     .operands = {parts[sum]},
                     .combine = combine});
      updates.push_back(makeUpdate(sum, combine, total));
    }
    append(out, std::move(updates));
  }

  /// The iterations of `loop` that make up one packet.
  Block iterations(const Stmt& loop, const Block& body, Expr packet, int adjacent) {
    const Expr element = work_.newIndex("element");
    const Expr induction = loop.operands[0] + packet * adjacent + element;
    return jam(work_, freshCopy(work_.context, body, {{loop.results[0], induction}}), element,
               adjacent);
  }

  /// The lanes take packets in turn, and then the iterations that fill none.
  Block strided(const Stmt& loop, const SharedLoop& shared) {
    const Expr trips = tripsOf(work_, loop), packets = trips / shared.adjacent;
    const Expr step = work_.integer(group_.lanes), packet = work_.newIndex(loop.results[0].name());
    Block out{makeFor(packet, lane_, packets, step,
                      iterations(loop, loop.body, packet, shared.adjacent))};
    out.back().unroll = shared.unroll;
    if (work_.isMultiple(trips, shared.adjacent)) return out;
    const Expr single = work_.newIndex(loop.results[0].name());
    out.push_back(makeFor(single, packets * shared.adjacent + lane_, trips, step,
                          iterations(loop, loop.body, single, 1)));
    out.back().unroll = 1;
    return out;
  }

  Block afterPeel(const Stmt& loop, const SharedLoop& shared) {
    Stmt peel = loop, rest = loop;
    rest.operands[0] = loop.operands[0] + shared.peel;
    peel.operands[1] = min(rest.operands[0], loop.operands[1]);
    peel.loopKind = rest.loopKind = LoopKind::Serial;
    Block out = strided(peel, {.unroll = 1});
    append(out, strided(rest, shared));
    return out;
  }

  Stmt severalAtATime(const Stmt& loop, const SharedLoop& shared) {
    const Expr trips = tripsOf(work_, loop), repeat = work_.newIndex("repeat");
    const Expr first = work_.newIndex(loop.results[0].name());
    Block body = maskedIterations(loop, first + repeat * group_.lanes, trips, 1);
    Stmt several = makeFor(first, lane_, trips, work_.integer(shared.maskedPackets * group_.lanes),
                           jam(work_, body, repeat, shared.maskedPackets));
    several.unroll = 1;
    return several;
  }

  /// Straight code for all of a lane's packets, of which only the last may lie past the end.
  Block writtenOut(const Stmt& loop, const SharedLoop& shared) {
    const Expr packets = tripsOf(work_, loop) / shared.adjacent, repeat = work_.newIndex("repeat");
    const bool isExact =
        work_.assume.require(eq(packets, shared.packetsInRegisters * group_.lanes));
    const int whole = isExact ? shared.packetsInRegisters : shared.packetsInRegisters - 1;
    Block out;
    if (whole > 0) {
      out = jam(work_, iterations(loop, loop.body, lane_ + repeat * group_.lanes, shared.adjacent),
                repeat, whole);
    }
    if (isExact) return out;
    append(out, maskedIterations(loop, lane_ + whole * group_.lanes, packets, shared.adjacent));
    return out;
  }

  /// A `packet` past the end repeats the last one, to no effect.
  Block maskedIterations(const Stmt& loop, Expr packet, Expr packets, int adjacent) {
    const Expr active = lt(packet, packets);
    const std::vector<Expr> sums = assignedBy(loop);
    Block masked = loop.body;
    maskEffects(work_, masked, active);
    forEachStmt(masked, [&](Stmt& stmt) {
      if (!stmt.target || std::ranges::count(sums, stmt.target) == 0) return;
      const auto [combine, operand] = *updateOf(stmt);
      stmt =
          makeUpdate(stmt.target, combine,
                     select(active, operand, identityOf(work_.context, combine, operand.type())));
    });
    return iterations(loop, masked, min(packet, packets - 1), adjacent);
  }

  Workspace& work_;
  const ReductionGroup& group_;
  Expr lane_;
  std::set<ArrayId> written_;
  std::set<ArrayId> reads_;  ///< Since the last barrier.
  std::set<ArrayId> writes_;
};

}  // namespace

void distributeLoops(Workspace& work, GpuLaunch& launch) {
  if (launch.schedule.group.lanes == 1) return;
  Block& body = launch.stage.body;
  LoopDistributor distributor(work, launch.schedule.group, *launch.map, body);
  body = distributor.run(std::move(body));
}

}  // namespace ndk::middle

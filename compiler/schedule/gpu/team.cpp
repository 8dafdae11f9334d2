#include "compiler/schedule/gpu/team.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// The shared memory that sums of one type pass through, in as many rounds as it takes.
constexpr int kExchangeBytes = 8 * 1024;
/// Sums of many types share this much, but each has room for one value from every thread.
constexpr int kAllExchangeBytes = 16 * 1024;

bool isTeamSum(const Stmt& stmt) {
  return stmt.kind == StmtKind::Shuffle && stmt.operands.size() == 1;
}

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
    const std::vector<Accumulator> sums = examineLoop(work_, root).accumulators;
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
      out.push_back({.kind = StmtKind::Shuffle,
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
    lead.acrossItems = rest.acrossItems = false;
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

class SumCombiner {
 public:
  SumCombiner(Workspace& work, const GpuPlan& plan, const ThreadMap& map, const Block& body)
      : work_(work),
        map_(map),
        threads_(plan.threads()),
        span_(map.teamStride() * plan.team.lanes),
        warpStride_(std::max(map.teamStride(), kWarp)) {
    forEachStmt(body, [&](const Stmt& stmt) {
      if (isTeamSum(stmt)) exchanges_[storedAs(stmt.results[0].type())];
    });
  }

  void run(Block& block, bool isRepeated) {
    Block out, pending;
    for (Stmt& stmt : block) {
      if (isTeamSum(stmt)) {
        stmt.operands[0] = withinWarp(stmt, out);
        pending.push_back(std::move(stmt));
        continue;
      }
      acrossWarps(std::exchange(pending, {}), isRepeated, out);
      if (stmt.kind == StmtKind::For) run(stmt.body, true);
      out.push_back(std::move(stmt));
    }
    acrossWarps(std::move(pending), isRepeated, out);
    block = std::move(out);
  }

 private:
  /// A butterfly, after which every lane has the same bits.
  Expr withinWarp(const Stmt& sum, Block& out) {
    Expr value = define(out, sum.results[0].name(), sum.operands[0]);
    for (int distance = map_.teamStride(); distance < std::min(span_, kWarp); distance *= 2) {
      const Expr other = work_.context.variable("other", value.type());
      out.push_back(
          makeShuffle(other, value, (work_.context.threadIndex() & (kWarp - 1)) ^ distance));
      value = define(out, value.name(), combined(sum.combine, value, other));
    }
    return value;
  }

  void acrossWarps(Block sums, bool isRepeated, Block& out) {
    if (span_ <= kWarp) {
      for (const Stmt& sum : sums) out.push_back(makeLet(sum.results[0], sum.operands[0]));
      return;
    }
    while (!sums.empty()) {
      const Type type = sums.back().results[0].type();
      const int share = kAllExchangeBytes / static_cast<int>(exchanges_.size());
      const int room = std::max(std::min(share, kExchangeBytes) / (threads_ * sizeOf(type)), 1);
      Block round;
      while (!sums.empty() && sums.back().results[0].type() == type && std::ssize(round) < room) {
        round.push_back(std::move(sums.back()));
        sums.pop_back();
      }
      exchange(round, room, isRepeated, out);
    }
  }

  void exchange(const Block& sums, int room, bool isRepeated, Block& out) {
    const Type type = sums[0].results[0].type(), stored = storedAs(type);
    Exchange& exchange = exchanges_[stored];
    if (exchange.array == ArrayId::None) {
      exchange.array = work_.addArray("sums", stored, Space::Shared,
                                      {work_.integer(room), work_.integer(threads_)});
    }
    if (isRepeated || exchange.used + std::ssize(sums) > room) {
      out.push_back(makeBarrier());
      exchange.used = 0;
    }
    const auto slot = [&](std::int64_t k, Expr thread) {
      return Element{exchange.array, {work_.integer(exchange.used + k), thread}};
    };
    const Expr thread = map_.thread();
    for (std::int64_t k = 0; k < std::ssize(sums); ++k) {
      out.push_back(makeStore(slot(k, thread), bitcast(sums[k].operands[0], stored)));
    }
    out.push_back(makeBarrier());
    const Expr first =
        thread % warpStride_ + (span_ == threads_ ? work_.integer(0) : thread / span_ * span_);
    for (std::int64_t k = 0; k < std::ssize(sums); ++k) {
      Expr total;
      for (int offset = 0; offset < span_; offset += warpStride_) {
        const Expr part = bitcast(load(work_, out, slot(k, first + offset)), type);
        total = define(out, "sum", total ? combined(sums[k].combine, total, part) : part);
      }
      out.push_back(makeLet(sums[k].results[0], total));
    }
    exchange.used = isRepeated ? room : exchange.used + std::ssize(sums);
  }

  /// Types of one size share an array, which bounds the shared memory whatever the kernel sums.
  static Type storedAs(Type type) {
    if (!isFloat(type) && !isSigned(type)) return type;
    const int bytes = sizeOf(type);
    return bytes == 1   ? Type::UInt8
           : bytes == 2 ? Type::UInt16
           : bytes == 4 ? Type::UInt32
                        : Type::UInt64;
  }

  struct Exchange {
    ArrayId array = ArrayId::None;
    std::int64_t used = 0;  ///< Rows that some thread may still be reading.
  };

  Workspace& work_;
  const ThreadMap& map_;
  int threads_;
  int span_;  ///< The stretch of threads over which a team's lanes lie.
  int warpStride_;
  std::map<Type, Exchange> exchanges_;
};

}  // namespace

void shareLoops(Workspace& work, const Team& team, const ThreadMap& map, Block& body) {
  LoopSharer sharer(work, team, map, body);
  body = sharer.run(std::move(body));
}

void combineSums(Workspace& work, const GpuPlan& plan, const ThreadMap& map, Block& body) {
  SumCombiner(work, plan, map, body).run(body, false);
}

}  // namespace ndk::schedule

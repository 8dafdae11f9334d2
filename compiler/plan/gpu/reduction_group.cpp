#include "compiler/plan/gpu/reduction_group.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/recurrences.h"
#include "compiler/analysis/splitting.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/amount_of_work.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/scans.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {
namespace {

using namespace ir;

class GroupFinder {
 public:
  GroupFinder(Workspace& work, const Stage& stage, Traffic& traffic)
      : work_(work), stage_(stage), traffic_(traffic) {
    if (stage.axes.size() > firstOwnAxis(stage)) last_ = stage.axes.back().index;
    const std::set<ArrayId> written = arraysWritten(stage.body);
    for (const Stmt& stmt : stage.body) {
      if (stmt.kind == StmtKind::Load && !written.contains(stmt.array) &&
          std::ranges::all_of(stmt.indices, &Expr::isLaunchInvariant))
        sameForAll_.insert(stmt.results[0]);
    }
  }

  ReductionGroup run() {
    if (!search(stage_.body)) return {};
    group_.isInnermost = !last_ || alongLoops_ > alongAxis_ ||
                         std::ranges::any_of(group_.loops, &SharedLoop::isScan);
    return group_;
  }

 private:
  /// Adds the loops of `block`. False if it has a statement that rules out a group.
  bool search(const Block& block) {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::For) return suitsWholeGroup(work_, stmt);
      const LoopFacts facts = examineLoop(work_, stmt);
      const bool isUniform = isSameForAll(stmt);
      if (facts.isParallel() && !hasBetterLoopsInside(stmt, isUniform)) {
        add(stmt, facts.reducers);
        return true;
      }
      if (stmt.isScan && isScanWorthSharing(work_, stage_, stmt) && recurrencesOf(stmt)) {
        addScan(stmt);
        return true;
      }
      if (!facts.isParallel() && stmt.site != SiteId::None) {
        work_.remark({Remark::SerialLoop, stmt.site, {}, 0, {*facts.obstacle}});
      }
      if (isUniform && contains(stmt.body, StmtKind::For) && isJammable(stmt.body))
        return search(stmt.body);
      return suitsWholeGroup(work_, stmt);
    });
  }

  /// True if every item has the same bounds: they are fixed, or the item begins by loading them
  /// from a fixed place that nothing writes.
  bool isSameForAll(const Stmt& loop) const {
    const auto isSame = [&](Expr bound) {
      return !anyNode(bound, [&](Expr node) {
        return node.op() == Op::Variable && !sameForAll_.contains(node);
      });
    };
    return std::ranges::all_of(loop.operands, isSame);
  }

  /// The weight of the accesses that run through memory along `loop`, and not along the last axis.
  double weightAlong(const Stmt& loop) {
    double weight = 0;
    for (const Access& access : traffic_.heavyIn(loop)) {
      if (!traffic_.denseStride(access, loop.results[0])) continue;
      if (!last_ || (traffic_.moves(access, last_) && !traffic_.denseStride(access, last_))) {
        weight += access.weight;
      }
    }
    return weight;
  }

  /// True of a loop that only repeats others, which are the ones that run through memory.
  bool hasBetterLoopsInside(const Stmt& loop, bool isUniform) {
    if (!isUniform || !isJammable(loop.body) || soleInnerLoop(work_, loop) != nullptr) return false;
    return std::ranges::any_of(loop.body, [&](const Stmt& inner) {
      return inner.kind == StmtKind::For && weightAlong(inner) > weightAlong(loop) &&
             examineLoop(work_, inner).isParallel();
    });
  }

  /// Shares `root` or a loop inside it: the one along which most memory runs.
  void add(const Stmt& root, const std::vector<Reducer>& sums) {
    const Stmt* best = &root;
    for (const Stmt* inner = soleInnerLoop(work_, root); inner != nullptr;
         inner = soleInnerLoop(work_, *inner)) {
      if (weightAlong(*inner) > weightAlong(*best)) best = inner;
    }
    const std::vector<Access> inside = traffic_.heavyIn(*best);
    alongLoops_ += weightAlong(*best);
    for (const Access& access : inside) {
      if (last_ && traffic_.denseStride(access, last_)) alongAxis_ += access.weight;
    }
    const Expr induction = best->results[0];
    SharedLoop loop{root.results[0], induction, sums};
    if (work_.assume.isInformed() && isJammable(best->body) && !traffic_.controlsLoop(induction)) {
      loop.adjacent = vectorWidth(work_, traffic_, inside, induction, best->operands[0]);
      if (loop.adjacent == 1) planPeel(*best, inside, loop);
    }
    loop.unroll = tuned(work_, stage_, "unroll", unrollOf(best->body, loop.adjacent));
    group_.loops.push_back(loop);
  }

  void addScan(const Stmt& scan) {
    const Expr induction = scan.results[0];
    SharedLoop loop{.root = induction, .induction = induction, .unroll = 1, .isScan = true};
    if (!hasLoop(scan.body) && statementCount(scan.body) <= kMostMaskedStatements) {
      const std::vector<Access> inside = traffic_.heavyIn(scan);
      loop.adjacent = vectorWidth(work_, traffic_, inside, induction, scan.operands[0]);
      if (loop.adjacent == 1 && work_.assume.isInformed()) planPeel(scan, inside, loop);

      loop.unroll = std::max(kScanIterationsPerLane / std::max(loop.adjacent, 2), 1);
    }
    loop.unroll = work_.tuned("unroll", loop.unroll);
    group_.loops.push_back(loop);
  }

  int unrollOf(const Block& body, int adjacent) const {
    if (!work_.assume.isInformed() || hasLoop(body) || !isJammable(body) ||
        body.size() >= kLongSharedLoop)
      return 1;
    if (hasEffects(body)) return kLightUnroll;
    return adjacent == 1 ? kUnrollOfNarrowLoads : kUnrollOfWideLoads;
  }

  /// Gives long rows that start at any address an alignment peel, if that makes their accesses
  /// wide.
  void planPeel(const Stmt& loop, const std::vector<Access>& accesses, SharedLoop& shared) {
    const Expr induction = loop.results[0], begin = loop.operands[0];
    const auto row = std::ranges::find_if(accesses, [&](const Access& access) {
      return traffic_.denseStride(access, induction) == 1;
    });
    if (row == accesses.end()) return;
    const int shortest = shared.isScan                 ? kShortestPeeledScan
                         : row->bytes < kRegisterBytes ? kShortestPeeledNarrowRow
                                                       : kShortestPeeledRow;
    if (!work_.assume.prefer(le(shortest, typicalTrips(work_, stage_.axes, loop)))) return;
    const Expr start = substitute(row->offset, {{induction, begin}});
    if (mentionsAny(start, declaredIn(loop.body))) return;
    const int width = naturalWidth(traffic_, accesses, induction);
    const Expr peel = work_.algebra.canonical(-start) & (width - 1);
    if (vectorWidth(work_, traffic_, accesses, induction, begin + peel) != width) return;
    shared.adjacent = width;
    shared.peel = peel;
  }

  Workspace& work_;
  const Stage& stage_;
  Traffic& traffic_;
  Expr last_;
  ExprSet sameForAll_;
  ReductionGroup group_;
  double alongLoops_ = 0;
  double alongAxis_ = 0;
};

bool isMaskable(const Stmt& loop) {
  return !hasLoop(loop.body) && isJammable(loop.body) && loop.body.size() <= kMostMaskedStatements;
}

/// The number of packets that each lane has of a short loop, or 0 for a long one.
int packetsInRegisters(Workspace& work, const Stmt& loop, int adjacent, int lanes) {
  const Expr trips = tripsOf(work, loop);
  if (!isMaskable(loop)) return 0;
  if (!work.assume.require(lt(0, trips)) || !work.isMultiple(trips, adjacent)) return 0;
  const int most = adjacent == 1
                       ? kMostIterationsInRegisters
                       : std::min(kMostPacketsInRegisters, kMostElementsInRegisters / adjacent);
  return work.assume.smallValue(ceilDiv(trips, adjacent * lanes), most).value_or(0);
}

bool hasLengthFromData(Workspace& work, const Stage& stage, const Stmt& loop) {
  return mentionsAny(tripsOf(work, loop), declaredIn(stage.body));
}

/// All the threads of a warp make its shuffles together, so several groups can lie in one only if
/// they take the same way through the scan.
int lanesForScans(Workspace& work, const Stage& stage, const ReductionGroup& group) {
  const LoopsByInduction loops = loopsIn(stage);
  int lanes = 2;
  for (const SharedLoop& shared : group.loops) {
    const Stmt& loop = *loops.at(shared.induction);
    const bool mayDiffer =
        shared.isScan && (shared.peel || !tripsOf(work, loop).isLaunchInvariant());
    if (stage.axes.empty() || mayDiffer || anyStmt(stage.body, isIrregular)) return kWarp;
    const Expr packets = ceilDiv(typicalTrips(work, stage.axes, loop), shared.adjacent);
    lanes = std::max(lanes, work.assume.sizeClass(packets, kWarp));
  }
  return std::clamp(tuned(work, stage, "lanes", lanes), 2, kWarp);
}

int lanesFor(Workspace& work, const Stage& stage, const ReductionGroup& group, int usualLimit) {
  const LoopsByInduction loops = loopsIn(stage);
  Expr longest = work.integer(1);
  for (const SharedLoop& loop : group.loops)
    longest = max(
        longest, ceilDiv(typicalTrips(work, stage.axes, *loops.at(loop.induction)), loop.adjacent));
  const int packets = work.assume.sizeClass(longest, kLongestRowClass);
  if (stage.axes.empty()) return std::clamp(packets, kWarp, usualLimit);
  // Several loops over one row gain most from keeping it in registers, so they may take more lanes.
  const bool rereads = group.loops.size() > 1;
  const int most = rereads
                       ? std::clamp(packets / kMostPacketsInRegisters, usualLimit, kLargestBlock)
                       : usualLimit;
  const SharedLoop& first = group.loops[0];
  if (!rereads && hasLengthFromData(work, stage, *loops.at(first.induction))) {
    const int perLane =
        packets > kLongRaggedRow ? kPacketsPerLongRaggedLane : kPacketsPerRaggedLane;
    return std::clamp(packets / perLane, 1, most);
  }
  if (!rereads && isLatencyBound(work, stage)) return std::clamp(packets, 1, most);
  const int perLane = tuned(work, stage, "groups_per_lane",
                            first.adjacent == 1 ? kIterationsPerLane : kPacketsPerLane);
  return std::clamp(packets / perLane, std::min(packets, kFewestGroupLanes), most);
}

}  // namespace

bool suitsWholeGroup(Workspace& work, const Stmt& stmt) {
  if (stmt.isAtomic()) return stmt.results.empty();
  // Each lane keeps its own copy of a local.
  if (!hasOuterEffects(work, stmt)) return mayRunUnmasked(work, stmt) && !leavesEarly(stmt);
  const auto changesLocal = [&](ArrayId id) { return work[id].space == Space::Local; };
  return stmt.kind != StmtKind::Scope && assignedBy(stmt).empty() &&
         std::ranges::none_of(outerArraysWritten({stmt}), changesLocal);
}

ReductionGroup findReductionGroup(Workspace& work, const Stage& stage, Traffic& traffic) {
  return GroupFinder(work, stage, traffic).run();
}

void sizeInnermostGroup(Workspace& work, const Stage& stage, int usualLimit,
                        ReductionGroup& group) {
  group.lanes = std::ranges::any_of(group.loops, &SharedLoop::isScan)
                    ? lanesForScans(work, stage, group)
                    : tuned(work, stage, "lanes", lanesFor(work, stage, group, usualLimit));
  const LoopsByInduction loops = loopsIn(stage);
  for (SharedLoop& shared : group.loops) {
    const Stmt& loop = *loops.at(shared.induction);
    const Expr trips = typicalTrips(work, stage.axes, loop);
    if (shared.isScan) {
      const Expr tiles = trips / (shared.adjacent * group.lanes);
      shared.unroll = work.assume.sizeClass(tiles / 2 + 1, shared.unroll);
      continue;
    }
    shared.unroll = work.assume.sizeClass(
        trips / (kFewestUnrolledTrips * shared.adjacent * group.lanes), shared.unroll);
    if (shared.root != shared.induction || shared.peel || tuned(work, stage, "hold", 1) == 0)
      continue;
    shared.packetsInRegisters = packetsInRegisters(work, loop, shared.adjacent, group.lanes);
    if (hasLengthFromData(work, stage, loop) && shared.adjacent == 1 && isMaskable(loop)) {
      shared.maskedPackets =
          tuned(work, stage, "masked",
                work.assume.sizeClass(ceilDiv(trips, group.lanes), kPacketsPerLane));
    }
  }
}

bool wantsInnermostGroup(Workspace& work, const Stage& stage) {
  Traffic traffic(work, stage);
  const ReductionGroup group =
      work.asTrial([&] { return findReductionGroup(work, stage, traffic); });
  return !group.loops.empty() && group.isInnermost;
}

bool isSearchWorthSharing(Workspace& work, const Stage& stage, const Stmt& loop, Expr iterations) {
  if (!work.assume.prefer(le(kFewestSearchIterations, iterations))) return false;
  if (stage.axes.empty()) return true;
  Traffic traffic(work, stage);
  const Expr last = stage.axes.back().index;
  const auto isOwnRow = [&](const Access& access) {
    return access.isInside(loop) && traffic.denseStride(access, loop.results[0]) &&
           traffic.moves(access, last) && !traffic.denseStride(access, last);
  };
  return std::ranges::any_of(traffic.heavy(), isOwnRow) ||
         work.assume.prefer(lt(work.itemCount(stage.axes), workToReach(work, Occupancy::Busy)));
}

}  // namespace ndk::middle

#include "compiler/plan/gpu/reduction_group.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kGroupsPerLane = 4;
constexpr int kMaxHeldGroups = 8;
constexpr int kMaxHeldItems = 32;

bool hasLoop(const Block& block) {
  return contains(block, StmtKind::For) || contains(block, StmtKind::Loop);
}

/// True if every thread of a team may run `stmt` while only one makes its writes.
bool suitsWholeTeam(Workspace& work, const Stmt& stmt) {
  if (stmt.kind == StmtKind::Allocate || stmt.kind == StmtKind::Scope) return false;
  if (stmt.isAtomic()) return stmt.results.empty();
  const bool isCompound = !stmt.body.empty() || !stmt.otherwise.empty();
  if (stmt.isAccess() && work[stmt.array].space == Space::Local) return false;
  const bool isMaskedWhole = hasEffects(stmt) || !isJammable({stmt});
  return !isCompound || !isMaskedWhole || assignedBy(stmt).empty();
}

class TeamFinder {
 public:
  TeamFinder(Workspace& work, const Stage& stage, Traffic& traffic)
      : work_(work), stage_(stage), traffic_(traffic) {
    if (stage.axes.size() > (stage.isChunked ? 1U : 0U)) last_ = stage.axes.back().index;
  }

  Team run() {
    if (!search(stage_.body)) return {};
    team_.isFastest = !last_ || alongLoops_ > alongAxis_;
    return team_;
  }

 private:
  bool search(const Block& block) {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::For) return suitsWholeTeam(work_, stmt);
      const LoopFacts facts = examineLoop(work_, stmt);
      const bool isUniform =
          stmt.operands[0].isLaunchInvariant() && stmt.operands[1].isLaunchInvariant();
      if (facts.isParallel() && !hasBetterLoopsInside(stmt, isUniform)) {
        add(stmt);
        return true;
      }
      if (!facts.isParallel() && stmt.site != SiteId::None) {
        work_.remark({Remark::SerialLoop, stmt.site, {}, 0, {*facts.obstacle}});
      }
      if (isUniform && contains(stmt.body, StmtKind::For) && isJammable(stmt.body))
        return search(stmt.body);
      return suitsWholeTeam(work_, stmt);
    });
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

  void add(const Stmt& root) {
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
    const Expr counter = best->results[0];
    TeamLoop loop{root.results[0], counter};
    if (work_.assume.isInformed() && isJammable(best->body) && !traffic_.controlsLoop(counter)) {
      loop.adjacent = vectorWidth(work_, traffic_, inside, counter, best->operands[0]);
      if (loop.adjacent == 1) alignByLead(*best, inside, loop);
    }
    const bool isPlain = !hasLoop(best->body) && isJammable(best->body) && best->body.size() < 32;
    const bool isNarrow = loop.adjacent == 1 && !hasEffects(best->body);
    loop.unroll = tuned(work_, stage_, "unroll",
                        !isPlain || !work_.assume.isInformed() ? 1
                        : isNarrow                             ? 8
                        : hasEffects(best->body)               ? 2
                                                               : 4);
    team_.loops.push_back(loop);
  }

  /// Long rows are worth aligning one by one, if their elements are narrow or too many to be held.
  void alignByLead(const Stmt& loop, const std::vector<Access>& accesses, TeamLoop& shared) {
    const Expr counter = loop.results[0], begin = loop.operands[0];
    const auto row = std::ranges::find_if(
        accesses, [&](const Access& access) { return traffic_.denseStride(access, counter) == 1; });
    if (row == accesses.end()) return;
    const int shortest = row->bytes < 4 ? 1024 : kLargestBlock * kMaxHeldItems / 2 + 1;
    if (!work_.assume.prefer(le(shortest, typicalTrips(work_, stage_.axes, loop)))) return;
    const Expr start = substitute(row->offset, {{counter, begin}});
    if (mentionsAny(start, declaredIn(loop.body))) return;
    const int width = naturalWidth(traffic_, accesses, counter);
    const Expr lead = work_.algebra.canonical(-start) & (width - 1);
    if (vectorWidth(work_, traffic_, accesses, counter, begin + lead) != width) return;
    shared.adjacent = width;
    shared.lead = lead;
  }

  Workspace& work_;
  const Stage& stage_;
  Traffic& traffic_;
  Expr last_;
  Team team_;
  double alongLoops_ = 0;
  double alongAxis_ = 0;
};

bool isMaskable(const Stmt& loop) {
  return !hasLoop(loop.body) && isJammable(loop.body) && loop.body.size() <= 48;
}

/// The number of groups that each lane has of a short loop, or 0 for a long one.
int heldGroups(Workspace& work, const Stmt& loop, int adjacent, int lanes) {
  const Expr trips = tripsOf(work, loop);
  if (!isMaskable(loop)) return 0;
  if (!work.assume.require(lt(0, trips)) || !work.isMultiple(trips, adjacent)) return 0;
  const int most =
      adjacent == 1 ? kMaxHeldItems / 2 : std::min(kMaxHeldGroups, kMaxHeldItems / adjacent);
  return work.assume.smallValue(ceilDiv(trips, adjacent * lanes), most).value_or(0);
}

}  // namespace

Team findTeam(Workspace& work, const Stage& stage, Traffic& traffic) {
  return TeamFinder(work, stage, traffic).run();
}

void sizeFastTeam(Workspace& work, const Stage& stage, int usualLimit, Team& team) {
  LoopsByCounter loops = loopsIn(stage);
  const ExprSet data = declaredIn(stage.body);
  const auto hasLengthFromData = [&](const TeamLoop& loop) {
    return mentionsAny(tripsOf(work, *loops[loop.counter]), data);
  };
  Expr groups = work.integer(1);
  for (const TeamLoop& loop : team.loops)
    groups =
        max(groups, ceilDiv(typicalTrips(work, stage.axes, *loops[loop.counter]), loop.adjacent));
  // Several loops over one row gain most from holding it, so they may take a larger block.
  const bool rereads = team.loops.size() > 1;
  const int perLane = tuned(work, stage, "groups_per_lane",
                            team.loops[0].adjacent == 1 ? 2 * kGroupsPerLane : kGroupsPerLane);
  const int all = work.assume.sizeClass(groups, 16 * 1024);
  const int most =
      rereads ? std::clamp(all / kMaxHeldGroups, usualLimit, kLargestBlock) : usualLimit;
  team.lanes = std::clamp(all / perLane, std::min(all, 8), most);
  // What is done once for each row is long beside its rounds, and every lane does it.
  if (hasLengthFromData(team.loops[0]) && !rereads)
    team.lanes = std::clamp(all / (all > 128 ? 16 : 8), 1, most);
  if (stage.axes.empty()) team.lanes = std::clamp(all, kWarp, usualLimit);
  team.lanes = tuned(work, stage, "lanes", team.lanes);
  for (TeamLoop& loop : team.loops) {
    const Stmt& shared = *loops[loop.counter];
    const Expr trips = typicalTrips(work, stage.axes, shared);
    // Unrolling past what a lane has to do would leave all the work to the remainder loop.
    loop.unroll = work.assume.sizeClass(trips / (2 * loop.adjacent * team.lanes), loop.unroll);
    if (loop.root != loop.counter || loop.lead || tuned(work, stage, "hold", 1) == 0) continue;
    loop.heldGroups = heldGroups(work, shared, loop.adjacent, team.lanes);
    if (hasLengthFromData(loop) && loop.adjacent == 1 && isMaskable(shared)) {
      loop.maskedGroups = tuned(work, stage, "masked",
                                work.assume.sizeClass(ceilDiv(trips, team.lanes), kGroupsPerLane));
    }
  }
}

}  // namespace ndk::middle

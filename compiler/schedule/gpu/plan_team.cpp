#include <algorithm>

#include "compiler/schedule/gpu/plan.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/specialise.h"

namespace ndk::schedule {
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
  if (stmt.kind == StmtKind::Atomic) return stmt.results.empty();
  const bool isCompound = !stmt.body.empty() || !stmt.otherwise.empty();
  if (stmt.isAccess() && work[stmt.array].space == Space::Local) return false;
  const bool isMaskedWhole = hasEffects(stmt) || !isJammable({stmt});
  return !isCompound || !isMaskedWhole || assignedBy(stmt).empty();
}

class TeamFinder {
 public:
  TeamFinder(Workspace& work, const Nest& nest, Traffic& traffic)
      : work_(work), nest_(nest), traffic_(traffic) {
    if (nest.axes.size() > (nest.isChunked ? 1U : 0U)) last_ = nest.axes.back().index;
  }

  Team run() {
    if (!search(nest_.body)) return {};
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
        work_.remark(stmt.site, "one thread runs this loop in order, because " + facts.obstacle);
      }
      if (isUniform && contains(stmt.body, StmtKind::For) && isJammable(stmt.body))
        return search(stmt.body);
      return suitsWholeTeam(work_, stmt);
    });
  }

  /// The weight of the streams that run through memory along `loop`, and not along the last axis.
  double weightAlong(const Stmt& loop) {
    double weight = 0;
    for (const Stream& stream : traffic_.heavyIn(loop)) {
      if (!traffic_.denseSlope(stream, loop.results[0])) continue;
      if (!last_ || (traffic_.moves(stream, last_) && !traffic_.denseSlope(stream, last_))) {
        weight += stream.weight;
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
    const std::vector<Stream> inside = traffic_.heavyIn(*best);
    alongLoops_ += weightAlong(*best);
    for (const Stream& stream : inside) {
      if (last_ && traffic_.denseSlope(stream, last_)) alongAxis_ += stream.weight;
    }
    const Expr counter = best->results[0];
    TeamLoop loop{root.results[0], counter};
    if (work_.assume.isInformed() && isJammable(best->body) && !traffic_.controlsLoop(counter)) {
      loop.adjacent = vectorWidth(work_, traffic_, inside, counter, best->operands[0]);
      if (loop.adjacent == 1) alignByLead(*best, inside, loop);
    }
    const bool isPlain = !hasLoop(best->body) && isJammable(best->body) && best->body.size() < 32;
    const bool isNarrow = loop.adjacent == 1 && !hasEffects(best->body);
    loop.unroll = tuned(work_, nest_, "unroll",
                        !isPlain || !work_.assume.isInformed() ? 1
                        : isNarrow                             ? 8
                        : hasEffects(best->body)               ? 2
                                                               : 4);
    team_.loops.push_back(loop);
  }

  /// Long rows are worth aligning one by one, if their elements are narrow or too many to be held.
  void alignByLead(const Stmt& loop, const std::vector<Stream>& streams, TeamLoop& shared) {
    const Expr counter = loop.results[0], begin = loop.operands[0];
    const auto row = std::ranges::find_if(
        streams, [&](const Stream& stream) { return traffic_.denseSlope(stream, counter) == 1; });
    if (row == streams.end()) return;
    const int shortest = row->bytes < 4 ? 1024 : kLargestBlock * kMaxHeldItems / 2 + 1;
    if (!work_.assume.prefer(le(shortest, typicalTrips(work_, nest_.axes, loop)))) return;
    const Expr start = substitute(row->offset, {{counter, begin}});
    if (mentionsAny(start, declaredIn(loop.body))) return;
    const int width = naturalWidth(traffic_, streams, counter);
    const Expr lead = work_.algebra.canonical(-start) & (width - 1);
    if (vectorWidth(work_, traffic_, streams, counter, begin + lead) != width) return;
    shared.adjacent = width;
    shared.lead = lead;
  }

  Workspace& work_;
  const Nest& nest_;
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

LoopsByCounter loopsIn(const Nest& nest) {
  LoopsByCounter loops;
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::For) loops[stmt.results[0]] = &stmt;
  });
  return loops;
}

Team findTeam(Workspace& work, const Nest& nest, Traffic& traffic) {
  return TeamFinder(work, nest, traffic).run();
}

void sizeFastTeam(Workspace& work, const Nest& nest, int usualLimit, Team& team) {
  LoopsByCounter loops = loopsIn(nest);
  const ExprSet data = declaredIn(nest.body);
  const auto hasLengthFromData = [&](const TeamLoop& loop) {
    return mentionsAny(tripsOf(work, *loops[loop.counter]), data);
  };
  Expr groups = work.integer(1);
  for (const TeamLoop& loop : team.loops)
    groups =
        max(groups, ceilDiv(typicalTrips(work, nest.axes, *loops[loop.counter]), loop.adjacent));
  // Several loops over one row gain most from holding it, so they may take a larger block.
  const bool rereads = team.loops.size() > 1;
  const int perLane = tuned(work, nest, "groups_per_lane",
                            team.loops[0].adjacent == 1 ? 2 * kGroupsPerLane : kGroupsPerLane);
  const int all = work.assume.sizeClass(groups, 16 * 1024);
  const int most =
      rereads ? std::clamp(all / kMaxHeldGroups, usualLimit, kLargestBlock) : usualLimit;
  team.lanes = std::clamp(all / perLane, std::min(all, 8), most);
  // What is done once for each row is long beside its rounds, and every lane does it.
  if (hasLengthFromData(team.loops[0]) && !rereads)
    team.lanes = std::clamp(all / (all > 128 ? 16 : 8), 1, most);
  if (nest.axes.empty()) team.lanes = std::clamp(all, kWarp, usualLimit);
  team.lanes = tuned(work, nest, "lanes", team.lanes);
  for (TeamLoop& loop : team.loops) {
    const Stmt& shared = *loops[loop.counter];
    const Expr trips = typicalTrips(work, nest.axes, shared);
    // Unrolling past what a lane has to do would leave all the work to the remainder loop.
    loop.unroll = work.assume.sizeClass(trips / (2 * loop.adjacent * team.lanes), loop.unroll);
    if (loop.root != loop.counter || loop.lead || tuned(work, nest, "hold", 1) == 0) continue;
    loop.heldGroups = heldGroups(work, shared, loop.adjacent, team.lanes);
    if (hasLengthFromData(loop) && loop.adjacent == 1 && isMaskable(shared)) {
      loop.maskedGroups = tuned(work, nest, "masked",
                                work.assume.sizeClass(ceilDiv(trips, team.lanes), kGroupsPerLane));
    }
  }
}

}  // namespace ndk::schedule

#include "compiler/plan/cpu/vectors.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isScattered(Traffic& traffic, const Access& access, Expr induction) {
  return traffic.moves(access, induction) && traffic.denseStride(access, induction) != 1;
}

/// What keeps the iterations of `induction`, which make `accesses` in `body`, out of vectors,
/// though they are independent.
Obstacle obstacleIn(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                    Expr induction, const Block& body) {
  if (contains(body, StmtKind::Print)) return Remark{Remark::Prints};
  if (contains(body, StmtKind::Atomic)) return Remark{Remark::MakesAtomics};
  int gathers = 0;
  ArrayId culprit = ArrayId::None;
  bool isInterleaved = true;
  for (const Access& access : accesses) {
    if (!isScattered(traffic, access, induction)) continue;
    ++gathers;
    culprit = access.stmt->array;
    isInterleaved &= traffic.denseStride(access, induction).has_value();
  }
  const bool hasLoops = hasLoop(body);
  const bool gathersInLoop = std::ranges::any_of(accesses, [&](const Access& access) {
    return !access.loops.empty() && access.loops.back()->results[0] != induction &&
           isScattered(traffic, access, induction);
  });
  if ((hasLoops && !gathersInLoop) || operationsIn(body) >= gathers * kOperationsPerGather)
    return {};
  if (!work.assume.isInformed()) return obstacleAbout(Remark::UnknownStrides, work[culprit].name);
  return obstacleAbout(isInterleaved ? Remark::Interleaved : Remark::Strided, work[culprit].name);
}

Obstacle obstacleOf(Workspace& work, Traffic& traffic, const Stmt& loop) {
  const LoopFacts facts = examineLoop(work, loop);
  if (!facts.isParallel()) return facts.obstacle;
  return obstacleIn(work, traffic, traffic.accessesIn(loop), loop.results[0], loop.body);
}

/// True if vectors along `induction` would need more gathers than vectors along the innermost
/// loops.
bool isBetterWithin(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                    Expr induction) {
  double across = 0, within = 0;
  const bool isRagged = traffic.controlsLoop(induction);
  std::unordered_map<const Stmt*, bool> usable;
  for (const Access& access : accesses) {
    const double count = std::pow(kUnknownTrips, static_cast<double>(access.loops.size()));
    const Stmt* loop = access.loops.empty() ? nullptr : access.loops.back();
    const bool isNested = loop != nullptr && loop->results[0] != induction;
    if (isNested && !usable.contains(loop)) usable[loop] = !obstacleOf(work, traffic, *loop);
    if (isScattered(traffic, access, induction) || (isNested && isRagged)) across += count;
    if (!isNested || !usable[loop] || isScattered(traffic, access, loop->results[0]))
      within += count;
  }
  return within < across;
}

/// Several running sums hide the latency of each, and two calls that of a function.
int vectorsFor(Workspace& work, const Stage& stage, const Stmt& loop) {
  const int operations = operationsIn(loop.body);
  const bool isLight = operations < kCpuCallInstructions;
  const bool waits = isLight ? !assignedBy(loop).empty() : operations < 2 * kCpuCallInstructions;
  if (!waits || !work.assume.isInformed() ||
      !work.assume.prefer(le(kShortestUnrolledRun, typicalTrips(work, stage.axes, loop))))
    return 1;
  return isLight ? kManyVectorsAtOnce : kSomeVectorsAtOnce;
}

void chooseIn(Workspace& work, const Stage& stage, Traffic& traffic, const Block& block,
              CpuSchedule& schedule) {
  for (const Stmt& stmt : block) {
    if (stmt.kind == StmtKind::For) {
      const Expr induction = stmt.results[0];
      Obstacle obstacle = obstacleOf(work, traffic, stmt);
      if (!obstacle && isBetterWithin(work, traffic, traffic.accessesIn(stmt), induction))
        obstacle = Remark{Remark::InnerLoopIsContiguous};
      if (stage.isMain()) work.remark(verdictOnLoop(stmt.site, induction.name(), obstacle));
      if (!obstacle) {
        schedule.loops[induction] = {.isVector = true, .unroll = vectorsFor(work, stage, stmt)};
        continue;
      }
    }
    chooseIn(work, stage, traffic, stmt.body, schedule);
    chooseIn(work, stage, traffic, stmt.otherwise, schedule);
  }
}

/// True if `item` has loops that can be interleaved, and the innermost carry at most one variable.
bool waitsForOneSum(const Block& item) {
  const auto carriesSeveral = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && !hasLoop(stmt.body) && assignedBy(stmt).size() > 1;
  };
  return hasLoop(item) && isJammable(item) && !anyStmt(item, carriesSeveral);
}

}  // namespace

// A chain of operations that wait for each other needs other work to fill the time.
int vectorsAcrossItems(Workspace& work, const Stage& stage) {
  if (!work.assume.isInformed()) return 1;
  const Expr extent = stage.axes.back().extent;
  const auto isAtLeast = [&](int least) { return work.assume.prefer(le(least, extent)); };
  const int operations = operationsIn(stage.body);
  const bool hasLoops = hasLoop(stage.body);
  const bool isTrivial = operations <= kTrivialOperations, isLight = operations <= kLightOperations;
  if (!hasLoops && operations < kLongChainOperations)
    return isTrivial && isAtLeast(kShortestUnrolledRun) ? kManyVectorsAtOnce : 1;

  // One pass through the loops can serve the whole of a short row.
  const std::int64_t width = extent.integer().value_or(0);
  if (hasLoops && operations <= kMostOperationsForWholeRow && width > kTypicalLanes &&
      width <= kManyVectorsAtOnce * kTypicalLanes)
    return width > kSomeVectorsAtOnce * kTypicalLanes ? kManyVectorsAtOnce : kSomeVectorsAtOnce;

  if (!isLight && operations <= kMostInterleavedOperationsOfSum && waitsForOneSum(stage.body) &&
      isAtLeast(kShortestInterleavedRun))
    return kManyVectorsAtOnce;
  if (operations > kMostInterleavedOperations || !isAtLeast(kShortestInterleavedRun)) return 1;
  if (!isLight || !hasLoops || !isJammable(stage.body)) return kSomeVectorsAtOnce;
  return isTrivial && isAtLeast(kShortestRunForMostVectors) ? kMostVectorsAtOnce
                                                            : kManyVectorsAtOnce;
}

void chooseVectorLoops(Workspace& work, const Stage& stage, CpuSchedule& schedule) {
  Traffic traffic(work, stage);
  chooseIn(work, stage, traffic, stage.body, schedule);
}

bool isTinyAndScattered(const Block& body) {
  const ExprSet loaded = declaredIn(body);
  const auto followsData = [&](const Stmt& stmt) {
    return stmt.kind != StmtKind::Atomic && mentionsAny(stmt.indices, loaded);
  };
  return body.size() <= kMostTinyStatements && operationsIn(body) <= kMostTinyOperations &&
         std::ranges::any_of(body, followsData) &&
         std::ranges::all_of(body, [](const Stmt& stmt) { return stmt.body.empty(); });
}

Obstacle obstacleAcrossItems(Workspace& work, const Stage& stage) {
  const Dimension& axis = stage.axes.back();
  if (stage.isChunked && stage.axes.size() == 1) return Remark{Remark::AxisOfChunks};
  if (axis.extent.integer().value_or(kFewestVectorItems) < kFewestVectorItems)
    return Remark{Remark::ShortAxis};
  Traffic traffic(work, stage);
  if (isBetterWithin(work, traffic, traffic.accesses(), axis.index))
    return Remark{Remark::ItemLoopIsContiguous};
  return obstacleIn(work, traffic, traffic.accesses(), axis.index, stage.body);
}

}  // namespace ndk::middle

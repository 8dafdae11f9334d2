#include "compiler/plan/cpu/vectors.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A gather or a scatter pays only with this much other work to share its cost.
constexpr int kOperationsPerGather = 8;
constexpr double kNominalTrips = 32;
constexpr std::int64_t kFewestLanes = 4;

bool isScattered(Traffic& traffic, const Access& access, Expr counter) {
  return traffic.moves(access, counter) && traffic.denseStride(access, counter) != 1;
}

/// What keeps the rounds of `counter`, which make `streams` in `body`, out of vectors, though they
/// are independent.
Obstacle obstacleIn(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                    Expr counter, const Block& body) {
  if (contains(body, StmtKind::Print)) return Remark{Remark::Prints};
  if (contains(body, StmtKind::Atomic)) return Remark{Remark::MakesAtomics};
  int gathers = 0;
  ArrayId culprit = ArrayId::None;
  bool isInterleaved = true;
  for (const Access& access : accesses) {
    if (!isScattered(traffic, access, counter)) continue;
    ++gathers;
    culprit = access.stmt->array;
    isInterleaved &= traffic.denseStride(access, counter).has_value();
  }
  const bool iterates = contains(body, StmtKind::Loop) || contains(body, StmtKind::For);
  const bool gathersInLoop = std::ranges::any_of(accesses, [&](const Access& access) {
    return !access.loops.empty() && access.loops.back()->results[0] != counter &&
           isScattered(traffic, access, counter);
  });
  if ((iterates && !gathersInLoop) || operationsIn(body) >= gathers * kOperationsPerGather)
    return {};
  if (!work.assume.isInformed()) return obstacleAbout(Remark::UnknownStrides, work[culprit].name);
  return obstacleAbout(isInterleaved ? Remark::Interleaved : Remark::Strided, work[culprit].name);
}

Obstacle obstacleOf(Workspace& work, Traffic& traffic, const Stmt& loop) {
  const LoopFacts facts = examineLoop(work, loop);
  if (!facts.isParallel()) return facts.obstacle;
  return obstacleIn(work, traffic, traffic.accessesIn(loop), loop.results[0], loop.body);
}

/// True if vectors along `counter` would need more gathers than vectors along the innermost loops.
bool isBetterWithin(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                    Expr counter) {
  double across = 0, within = 0;
  const bool isRagged = traffic.controlsLoop(counter);
  std::unordered_map<const Stmt*, bool> usable;
  for (const Access& access : accesses) {
    const double count = std::pow(kNominalTrips, static_cast<double>(access.loops.size()));
    const Stmt* loop = access.loops.empty() ? nullptr : access.loops.back();
    const bool isNested = loop != nullptr && loop->results[0] != counter;
    if (isNested && !usable.contains(loop)) usable[loop] = !obstacleOf(work, traffic, *loop);
    if (isScattered(traffic, access, counter) || (isNested && isRagged)) across += count;
    if (!isNested || !usable[loop] || isScattered(traffic, access, loop->results[0]))
      within += count;
  }
  return within < across;
}

/// Several running sums hide the latency of each, and two calls that of a function.
int vectorsFor(Workspace& work, const Stage& stage, const Stmt& loop) {
  const int operations = operationsIn(loop.body);
  const bool isLight = operations < kCallOperations;
  const bool waits = isLight ? !assignedBy(loop).empty() : operations < 2 * kCallOperations;
  if (!waits || !work.assume.isInformed() ||
      !work.assume.prefer(le(256, typicalTrips(work, stage.axes, loop))))
    return 1;
  return isLight ? 4 : 2;
}

}  // namespace

void chooseLoops(Workspace& work, const Stage& stage, Traffic& traffic, const Block& block,
                 std::unordered_map<Expr, int>& chosen) {
  for (const Stmt& stmt : block) {
    if (stmt.kind == StmtKind::For) {
      const Expr counter = stmt.results[0];
      Obstacle obstacle = obstacleOf(work, traffic, stmt);
      if (!obstacle && isBetterWithin(work, traffic, traffic.accessesIn(stmt), counter))
        obstacle = Remark{Remark::InnerLoopIsContiguous};
      if (stage.isMain()) work.remark(verdictOnLoop(stmt.site, counter.name(), obstacle));
      if (!obstacle) {
        chosen[counter] = vectorsFor(work, stage, stmt);
        continue;
      }
    }
    chooseLoops(work, stage, traffic, stmt.body, chosen);
    chooseLoops(work, stage, traffic, stmt.otherwise, chosen);
  }
}

bool isTinyAndScattered(const Block& body) {
  constexpr std::size_t kMostStatements = 6;
  const ExprSet loaded = declaredIn(body);
  const auto followsData = [&](const Stmt& stmt) {
    return stmt.kind != StmtKind::Atomic &&
           std::ranges::any_of(stmt.indices, [&](Expr i) { return mentionsAny(i, loaded); });
  };
  return body.size() <= kMostStatements && operationsIn(body) <= 2 &&
         std::ranges::any_of(body, followsData) &&
         std::ranges::all_of(body, [](const Stmt& stmt) { return stmt.body.empty(); });
}

Obstacle obstacleAcrossItems(Workspace& work, const Stage& stage) {
  const Dimension& axis = stage.axes.back();
  if (stage.isChunked && stage.axes.size() == 1) return Remark{Remark::AxisOfChunks};
  if (axis.extent.integer().value_or(kFewestLanes) < kFewestLanes) return Remark{Remark::ShortAxis};
  Traffic traffic(work, stage);
  if (isBetterWithin(work, traffic, traffic.accesses(), axis.index))
    return Remark{Remark::ItemLoopIsContiguous};
  return obstacleIn(work, traffic, traffic.accesses(), axis.index, stage.body);
}

}  // namespace ndk::middle

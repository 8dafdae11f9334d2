#include "compiler/plan/gpu/cached_reads.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/contraction.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/cost.h"
#include "compiler/plan/gpu/budget.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/plan/products.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// An iteration is copied for each of a thread's items already. A thousand copies of a store, a
/// branch, a math function or a check gain nothing, and take the driver many seconds to compile.
int unrollOfCachedLoop(const Block& body, int depth, const ExprSet& alongLast,
                       const ExprSet& alongOther) {
  const bool isBulky = anyStmt(body, [&](const Stmt& stmt) {
    const auto isCostly = [](Expr operand) { return costOf(operand) >= Cost::Iterated; };
    const bool checksEachItem = stmt.kind == StmtKind::Assert &&
                                mentionsAny(stmt.operands[0], alongLast) &&
                                mentionsAny(stmt.operands[0], alongOther);
    return checksEachItem || stmt.isWrite() || !stmt.body.empty() ||
           std::ranges::any_of(stmt.operands, isCostly);
  });
  return isBulky ? 1 : body.size() <= kShortCachedLoop ? depth : kLongCachedLoopUnroll;
}

class CachePlanner {
 public:
  CachePlanner(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule)
      : work_(work),
        stage_(stage),
        traffic_(traffic),
        schedule_(schedule),
        last_(stage.axes.back().index),
        written_(arraysWritten(stage.body)) {}

  /// A loop in which the last axis and `across` each have loads that the other shares.
  bool planProduct(const Stmt& loop, std::size_t across) {
    const Expr other = stage_.axes[across].index, induction = loop.results[0];
    if (!hasBlockWideBounds(loop, other) || controlsLoop(across)) return false;
    CachedReads cache{across, induction};
    int alongLast = 0, alongOther = 0, widest = kRegisterBytes;
    for (const Access& access : factorsOf(traffic_, loop, last_, other)) {
      if (!isCacheable(access, induction)) continue;
      const bool usesLast = isIndexedBy(access, last_);
      (usesLast ? alongLast : alongOther) += access.bytes;
      widest = std::max(widest, access.bytes);
      // This padding keeps each row aligned for wide loads.
      cache.loads.push_back({access.stmt->results[0], usesLast ? stage_.axes.size() - 1 : across,
                             kWidestAccessBytes / access.bytes});
    }
    if (alongLast == 0 || alongOther == 0 ||
        !fillsTiles(work_, stage_.axes[across], stage_.axes.back()))
      return false;
    const int side = productSide(loop, across, widest);
    const auto [down, along] = productTiles(across, side, widest);
    const auto trips = tripsOf(work_, loop).integer();
    cache.depth = tuned(work_, stage_, "depth",
                        trips && *trips <= kShallowCacheDepth ? kShallowCacheDepth : kCacheDepth);
    const int bytes = (along.perBlock() + kWidestAccessBytes) * alongLast +
                      (down.perBlock() + kWidestAccessBytes) * alongOther;
    while (cache.depth * bytes > cacheBudget(work_)) cache.depth /= 2;
    if (cache.depth < 2) return false;
    cache.unroll = unrollOfCachedLoop(loop.body, cache.depth, dependents(stage_.body, {last_}),
                                      dependents(stage_.body, {other}));
    schedule_.tiles[across] = down;
    schedule_.tiles.back() = along;
    if (side == kLargeProductSide && widest == kRegisterBytes)
      schedule_.residentBlocks = kLargeProductBlocks;
    schedule_.cache = std::move(cache);
    return true;
  }

  /// Loads that are contiguous along `across`, while the stores are along the last axis.
  bool planTranspose(std::size_t across) {
    const Expr other = stage_.axes[across].index;
    CachedReads cache{across};
    int bytes = 0, widest = 1;
    for (const Access& access : traffic_.heavy()) {
      widest = std::max(widest, access.bytes);
      if (!access.loops.empty() || !isCacheable(access, {})) continue;
      if (!isTransposed(traffic_, access, other, last_)) continue;
      bytes += access.bytes;
      cache.loads.push_back(
          {access.stmt->results[0], across, std::max(kBankBytes / access.bytes, 1)});
    }
    const auto fills = [&](int side) { return isAtLeast(across, side * kFilledPercent / 100); };
    const auto fits = [&](int side) {
      return side * (side + kBankBytes) * bytes <= cacheBudget(work_);
    };
    if (cache.loads.empty() || cache.loads.size() > kMostTransposedLoads || controlsLoop(across) ||
        !fills(kLeastTransposeSide))
      return false;
    int side = widest == 1 ? kByteTransposeSide : kTransposeSide;
    while (side > kLeastTransposeSide && (!fits(side) || !fills(side))) side /= 2;
    if (!fits(side)) return false;
    tileTranspose(across, side);
    schedule_.cache = std::move(cache);
    return true;
  }

 private:
  /// Deals a tile with the area of a square of `side` to the threads of a block.
  void tileTranspose(std::size_t across, int side) {
    int adjacent = vectorWidth(work_, traffic_, traffic_.heavy(), last_, work_.integer(0));
    adjacent = std::min(adjacent, side * side / kBlockThreads);
    if (!work_.isMultiple(stage_.axes.back().extent, adjacent)) adjacent = 1;
    const int stretch = tuned(work_, stage_, "stretch",
                              adjacent == 1 && side == kTransposeSide ? kUnalignedStretch : 1);
    const int length = side * stretch, height = tuned(work_, stage_, "height", side / stretch);
    const int threads = std::min(length / adjacent, kWarp), rows = kBlockThreads / threads;
    schedule_.tiles.back() = {threads, adjacent, length / adjacent / threads};
    schedule_.tiles[across] = {rows, 1, height / rows};
  }

  /// The most items along each side for which a thread has registers, and the GPU enough blocks.
  int productSide(const Stmt& loop, std::size_t across, int widest) {
    int sumBytes = 0;
    for (const Expr sum : assignedBy(loop))
      sumBytes += std::max(sizeOf(sum.type()), kRegisterBytes);
    const int length = kProductThreads * kLargeProductSide;
    const Expr largeTiles = work_.itemCount(stage_.axes) / (length * length);
    const bool isLarge =
        sumBytes <= widest && widest <= kMostLargeElementBytes &&
        loop.body.size() <= kShortCachedLoop && isAtLeast(across, kLargeProductExtent) &&
        work_.assume.prefer(le(workToReach(work_, Occupancy::OneBlockEach), largeTiles));
    if (isLarge) return kLargeProductSide;
    return sumBytes <= kMostUsualSumBytes ? kUsualProductSide : kSmallProductSide;
  }

  /// The tiles of the axis `across` and of the last, with at most `most` items a thread along each.
  /// They make a square, unless one axis is too short for it.
  std::pair<AxisTile, AxisTile> productTiles(std::size_t across, int most, int widest) {
    const Expr rows = stage_.axes[across].extent, columns = stage_.axes.back().extent;
    const bool isThin = !isAtLeast(across, kUsualProductExtent) &&
                        work_.assume.prefer(le(kThinProductLength, max(rows, columns)));
    const int side =
        tuned(work_, stage_, "side",
              isThin || isAtLeast(across, kUsualProductExtent) ? most : kSmallProductSide);
    const auto tileOf = [&](int threads, int items) {
      const int adjacent = std::min(items, kWidestAccessBytes / widest);
      return AxisTile{threads, adjacent, items / adjacent};
    };
    if (!isThin) return {tileOf(kProductThreads, side), tileOf(kProductThreads, side)};
    const int few = work_.assume.sizeClass(ceilDiv(min(rows, columns), side), kProductThreads);
    const AxisTile thin = tileOf(few, side);
    const AxisTile wide =
        tileOf(kBlockThreads / few, tuned(work_, stage_, "rows", std::min(side, few)));
    return work_.assume.prefer(le(columns, rows)) ? std::pair(wide, thin) : std::pair(thin, wide);
  }

  /// True if any thread can work out the load's element, and every item makes the load.
  bool isCacheable(const Access& access, Expr induction) const {
    ExprSet local = declaredIn(stage_.body);
    if (induction) local.erase(induction);
    return !access.isWrite() && !access.isConditional && !written_.contains(access.stmt->array) &&
           !mentionsAny(access.stmt->indices, local);
  }

  bool hasBlockWideBounds(const Stmt& loop, Expr other) const {
    ExprSet varying = declaredIn(stage_.body);
    varying.insert({last_, other});
    return !mentionsAny(loop.operands, varying);
  }

  /// True if both tiled axes are likely to have this extent.
  bool isAtLeast(std::size_t across, int extent) {
    return work_.assume.prefer(
        le(extent, min(stage_.axes[across].extent, stage_.axes.back().extent)));
  }

  bool controlsLoop(std::size_t across) {
    return traffic_.controlsLoop(last_) || traffic_.controlsLoop(stage_.axes[across].index);
  }

  Workspace& work_;
  const Stage& stage_;
  Traffic& traffic_;
  GpuSchedule& schedule_;
  Expr last_;
  std::set<ArrayId> written_;
};

}  // namespace

bool planCachedReads(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule) {
  const std::size_t first = firstOwnAxis(stage);
  if (stage.axes.size() < first + 2 || !isJammable(stage.body) ||
      tuned(work, stage, "stage", 1) == 0)
    return false;
  CachePlanner planner(work, stage, traffic, schedule);
  for (std::size_t across = stage.axes.size() - 1; across-- > first;) {
    for (const Stmt& stmt : stage.body) {
      if (stmt.kind == StmtKind::For && planner.planProduct(stmt, across)) return true;
    }
  }
  for (std::size_t across = stage.axes.size() - 1; across-- > first;) {
    if (!contains(stage.body, StmtKind::For) && planner.planTranspose(across)) return true;
  }
  return false;
}

}  // namespace ndk::middle

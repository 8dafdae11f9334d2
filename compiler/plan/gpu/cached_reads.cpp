#include "compiler/plan/gpu/cached_reads.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/contraction.h"
#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/plan/products.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kSharedBytes = 40 * 1024;
constexpr int kMinExtent = 24;

constexpr int kSide = 16;  ///< Threads along each side of a block's tile.

class StagingPlanner {
 public:
  StagingPlanner(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule)
      : work_(work),
        stage_(stage),
        traffic_(traffic),
        schedule_(schedule),
        last_(stage.axes.back().index),
        written_(arraysWritten(stage.body)) {}

  bool planProduct(const Stmt& loop, std::size_t across) {
    const Expr other = stage_.axes[across].index, counter = loop.results[0];
    if (!hasBlockWideBounds(loop, other) || controlsLoop(across)) return false;
    Staging staging{across, counter};
    int alongLast = 0, alongOther = 0, widest = 4;
    for (const Access& access : factorsOf(traffic_, loop, last_, other)) {
      if (!isStageable(access, counter)) continue;
      (isIndexedBy(access, last_) ? alongLast : alongOther) += access.bytes;
      widest = std::max(widest, access.bytes);
      staging.loads.insert(access.stmt->results[0]);
    }
    if (alongLast == 0 || alongOther == 0 ||
        !fillsTiles(work_, stage_.axes[across], stage_.axes.back()))
      return false;
    int sumBytes = 0;
    for (const Expr variable : assignedBy(loop)) sumBytes += std::max(sizeOf(variable.type()), 4);
    const Expr largeTiles = work_.itemCount(stage_.axes) / (128 * 128);
    const bool isLarge = sumBytes <= widest && widest <= 8 && loop.body.size() <= 12 &&
                         isAtLeast(across, 96) &&
                         work_.assume.prefer(le(work_.processors(), largeTiles));
    const auto [down, along] = productTiles(across, isLarge ? 8 : sumBytes <= 16 ? 4 : 2, widest);
    const auto trips = tripsOf(work_, loop).integer();
    staging.depth = tuned(work_, stage_, "depth", trips && *trips <= 8 ? 8 : 16);
    const int bytes = (along.perBlock() + 16) * alongLast + (down.perBlock() + 16) * alongOther;
    while (staging.depth * bytes > kSharedBytes) staging.depth /= 2;
    if (staging.depth < 2) return false;
    schedule_.tiles[across] = down;
    schedule_.tiles.back() = along;
    schedule_.residentBlocks = tuned(work_, stage_, "resident", isLarge && widest == 4 ? 2 : 0);
    schedule_.staging = std::move(staging);
    return true;
  }

  /// Loads that are contiguous along another axis than the stores.
  bool planTranspose(std::size_t across) {
    const Expr other = stage_.axes[across].index;
    Staging staging{across};
    int bytes = 0, widest = 1;
    for (const Access& access : traffic_.heavy()) {
      widest = std::max(widest, access.bytes);
      if (!access.loops.empty() || !isStageable(access, {})) continue;
      const bool isAcross = traffic_.denseStride(access, other) == 1 &&
                            traffic_.moves(access, last_) && !traffic_.denseStride(access, last_);
      if (!isAcross) continue;
      bytes += access.bytes;
      staging.loads.insert(access.stmt->results[0]);
    }
    if (staging.loads.empty() || staging.loads.size() > 4 || controlsLoop(across) ||
        !isAtLeast(across, kMinExtent))
      return false;
    int side = widest == 1 ? 128 : 64;
    while (side > 32 &&
           (side * (side + 4) * bytes > kSharedBytes || !isAtLeast(across, side * 3 / 4)))
      side /= 2;

    if (side * (side + 4) * bytes > kSharedBytes) return false;
    int adjacent = vectorWidth(work_, traffic_, traffic_.heavy(), last_, work_.integer(0));
    adjacent = std::min(adjacent, side * side / kBlockThreads);
    if (!work_.isMultiple(stage_.axes.back().extent, adjacent)) adjacent = 1;
    // Unaligned rows of a tile end in part sectors, which cost more to write than to read.
    const int stretch = tuned(work_, stage_, "stretch", adjacent == 1 && side == 64 ? 2 : 1);
    const int length = side * stretch, height = tuned(work_, stage_, "height", side / stretch);
    const int threads = std::min(length / adjacent, kWarp), rows = kBlockThreads / threads;
    schedule_.tiles.back() = {threads, adjacent, length / adjacent / threads};
    schedule_.tiles[across] = {rows, 1, height / rows};
    schedule_.staging = std::move(staging);
    return true;
  }

 private:
  /// The tiles of the axis `across` and of the last, with at most `most` items a thread along each.
  /// They make a square, unless one axis is too short for it.
  std::pair<AxisTile, AxisTile> productTiles(std::size_t across, int most, int widest) {
    const Expr rows = stage_.axes[across].extent, columns = stage_.axes.back().extent;
    const bool isThin = !isAtLeast(across, 48) && work_.assume.prefer(le(1024, max(rows, columns)));
    const int side = tuned(work_, stage_, "side", isThin || isAtLeast(across, 48) ? most : 2);
    const auto tileOf = [&](int threads, int items) {
      const int adjacent = std::min(items, 16 / widest);
      return AxisTile{threads, adjacent, items / adjacent};
    };
    if (!isThin) return {tileOf(kSide, side), tileOf(kSide, side)};
    const int few = work_.assume.sizeClass(ceilDiv(min(rows, columns), side), kSide);
    const AxisTile thin = tileOf(few, side);
    const AxisTile wide =
        tileOf(kBlockThreads / few, tuned(work_, stage_, "rows", std::min(side, few)));
    return work_.assume.prefer(le(columns, rows)) ? std::pair(wide, thin) : std::pair(thin, wide);
  }

  /// True if any thread can work out the load's element, and every item makes the load.
  bool isStageable(const Access& access, Expr counter) const {
    ExprSet local = declaredIn(stage_.body);
    if (counter) local.erase(counter);
    return !access.isWrite() && !access.isConditional && !written_.contains(access.stmt->array) &&
           std::ranges::none_of(access.stmt->indices,
                                [&](Expr i) { return mentionsAny(i, local); });
  }

  bool hasBlockWideBounds(const Stmt& loop, Expr other) const {
    ExprSet varying = declaredIn(stage_.body);
    varying.insert({last_, other});
    return std::ranges::none_of(loop.operands,
                                [&](Expr bound) { return mentionsAny(bound, varying); });
  }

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

bool planStaging(Workspace& work, const Stage& stage, Traffic& traffic, GpuSchedule& schedule) {
  const std::size_t first = stage.isChunked ? 1 : 0;
  if (stage.axes.size() < first + 2 || !isJammable(stage.body) ||
      tuned(work, stage, "stage", 1) == 0)
    return false;
  StagingPlanner planner(work, stage, traffic, schedule);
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

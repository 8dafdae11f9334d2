#include "compiler/plan/gpu/plan.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/bins.h"
#include "compiler/plan/gpu/cached_reads.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/tile_limit.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Planner {
 public:
  Planner(Workspace& work, const Stage& stage)
      : work_(work), stage_(stage), traffic_(work, stage), first_(firstOwnAxis(stage)) {
    schedule_.tiles.resize(stage.axes.size());
    mostItems_ = mostItemsPerThread(work, stage, traffic_);
    schedule_.scansCounter = std::ranges::any_of(
        stage.body, [](const Stmt& stmt) { return stmt.kind == StmtKind::GroupScan; });
  }

  GpuSchedule run() {
    if (!hasOwnAxes()) {
      for (const ArrayId output : smallBins(work_, stage_))
        schedule_.bins.push_back({output, work_[output].name});
    }
    if (followAttribute()) return schedule_;
    if (!work_.assume.isInformed()) return planBlindly();
    if (!schedule_.scansCounter && planCachedReads(work_, stage_, traffic_, schedule_))
      return schedule_;
    if (!schedule_.scansCounter) schedule_.group = findReductionGroup(work_, stage_, traffic_);
    if (!schedule_.group.loops.empty() && schedule_.group.isInnermost) {
      planInnermostGroup();
    } else if (hasOwnAxes()) {
      planTiles();
    }
    if (schedule_.group.lanes == 1) schedule_.group = {};
    if (schedule_.group.lanes == 1 && hasOwnAxes()) planStrips();
    dealThreads();
    return schedule_;
  }

 private:
  bool hasOwnAxes() const { return stage_.axes.size() > first_; }
  int tuned(std::string_view name, int choice) const {
    return middle::tuned(work_, stage_, name, choice);
  }
  bool canTile(Expr axis) {
    return isWorthInterleaving(stage_, traffic_) && !traffic_.controlsLoop(axis);
  }

  /// The packets that a thread repeats are masked at the end of an axis.
  bool canRepeat() const {
    return std::ranges::all_of(stage_.body,
                               [&](const Stmt& stmt) { return mayRunUnmasked(work_, stmt); });
  }

  bool followAttribute() {
    if (stage_.blockShape.empty()) return false;
    for (std::size_t k = 0; k < stage_.axes.size(); ++k)
      schedule_.tiles[k].threads = stage_.blockShape[k];
    return true;
  }

  /// For any sizes and strides: a thread for each item, or a warp if it has loops to share.
  GpuSchedule planBlindly() {
    schedule_.group = findReductionGroup(work_, stage_, traffic_);
    const bool wantsGroup = work_.assume.isSmall() || !hasOwnAxes() || schedule_.group.isInnermost;
    if (schedule_.group.loops.empty() || !wantsGroup) schedule_.group = {};
    if (!schedule_.group.loops.empty())
      schedule_.group.lanes =
          hasOwnAxes() || std::ranges::any_of(schedule_.group.loops, &SharedLoop::isScan)
              ? kWarp
              : kBlockThreads;
    schedule_.group.isInnermost = true;
    if (!stage_.axes.empty())
      schedule_.tiles.back().threads = kBlockThreads / schedule_.group.lanes;
    return schedule_;
  }

  /// The bytes that one item fetches, or else stores, counting each array once.
  int bytesPerItem(Expr variable) {
    std::map<ArrayId, int> loaded, stored;
    for (const Access& access : traffic_.heavy()) {
      const int bytes = access.bytes * std::abs(traffic_.denseStride(access, variable).value_or(1));
      // Loads that lie far from those of the next item are all the item's own.
      const Expr stride = traffic_.strideOf(access, variable);
      const bool addsUp = stride && stride.integer() > 1 && !traffic_.denseStride(access, variable);
      int& total = (access.isWrite() ? stored : loaded)[access.stmt->array];
      total = addsUp ? total + bytes : bytes;
    }
    int total = 0;
    for (const auto& [array, bytes] : loaded.empty() ? stored : loaded) total += bytes;
    return std::max(total, 1);
  }

  /// Neighbouring threads share the loops of an item, along which memory runs.
  void planInnermostGroup() {
    ReductionGroup& group = schedule_.group;
    // Fewer, larger blocks have fewer bins to clear and to add up.
    const bool fillsBins = !schedule_.bins.empty() && !hasOwnAxes();
    sizeInnermostGroup(work_, stage_, fillsBins ? kLargestBlock : kBlockThreads, group);
    const SharedLoop& loop = group.loops[0];
    const bool isInRegisters = std::ranges::all_of(
        group.loops, [](const SharedLoop& l) { return l.packetsInRegisters > 0; });
    if (!hasOwnAxes() || !isInRegisters || !canRepeat() || !canTile(stage_.axes.back().index))
      return;
    const int bytes = bytesPerItem(loop.induction) * loop.adjacent * loop.packetsInRegisters;
    schedule_.tiles.back().repeat =
        tuned("repeat", std::min(floorPowerOfTwo(kBytesInFlight / bytes), kMostItemsPerGroup));
  }

  /// Neighbouring threads have different items, and each has several if there are enough.
  void planTiles() {
    const Dimension& last = stage_.axes.back();
    AxisTile& tile = schedule_.tiles.back();
    const bool hasFor = contains(stage_.body, StmtKind::For);
    const Expr items = work_.itemCount(stage_.axes);
    const Occupancy enough = hasFor ? Occupancy::Full : Occupancy::Busy;
    const bool hasItemsToSpare = !schedule_.group.loops.empty() ||
                                 work_.assume.prefer(le(workToReach(work_, enough), items));
    if (canTile(last.index) && hasItemsToSpare) {
      tile.adjacent = vectorWidth(work_, traffic_, traffic_.heavy(), last.index, work_.integer(0));
      if (updatesSideBySide(last.index) ||
          (scatters(last.index) && tile.adjacent <= kWidestAccessBytes / kRegisterBytes))
        tile.adjacent = 1;
      tile.adjacent = tuned("adjacent", std::min(tile.adjacent, mostItems_));
      if (schedule_.scansCounter && !work_.isMultiple(last.extent, tile.adjacent))
        tile.adjacent = 1;
      const int perRow = std::min(tile.adjacent, kMostUnpackedItems) * channels();
      const int rows = tileOuterAxis(floorPowerOfTwo(mostItems_ / perRow));
      const int most = std::max(mostItems_ / tile.adjacent / rows, 1);
      if (canRepeat()) tile.repeat = tuned("repeat", std::min(repeatFor(tile, rows, hasFor), most));
    }
    if (!schedule_.group.loops.empty()) planGroupAcrossWarps();
  }

  /// Loops that no group shares need several loads in flight, if they run along a row of the
  /// item's own, or if there are too few items to hide the wait for each.
  void planStrips() {
    const Expr last = stage_.axes.back().index;
    for (const Access& access : traffic_.heavy()) {
      if (access.loops.empty() || access.isWrite() || !traffic_.moves(access, last)) continue;
      const Stmt& loop = *access.loops.back();
      const Expr induction = loop.results[0];
      const bool ownsRow =
          !traffic_.denseStride(access, last) && traffic_.denseStride(access, induction) == 1;
      const bool waits = traffic_.moves(access, induction) && (loop.isScan || hasFewItems());
      if ((!ownsRow && !waits) || !(loop.operands[0].isLaunchInvariant() || loop.isScan) ||
          !isJammable(loop.body) || contains(loop.body, StmtKind::For) ||
          std::ranges::count(schedule_.strips, induction, &Strip::induction) != 0) {
        continue;
      }
      const int bytes = ownsRow && hasEffects(loop) ? kSectorBytes : kGpuLineBytes;
      const int line = std::min(bytes / access.bytes, mostCopiesOfBody(work_, stage_, traffic_));
      const int iterations =
          work_.assume.sizeClass(typicalTrips(work_, stage_.axes, loop) / kFewestStrips, line);
      if (iterations == 1) continue;
      schedule_.strips.push_back({induction, tuned("strip", iterations)});
      std::ranges::fill(schedule_.tiles, AxisTile{});
    }
  }

  /// How many packets a thread needs for enough loads to be in flight.
  int wantedRepeat(const AxisTile& tile, int rows, bool hasFor) {
    const Expr last = stage_.axes.back().index;
    const int bytes = bytesPerItem(last);
    if (!hasFor) {
      const int inFlight =
          tile.adjacent == 1 || waitsForAnIndex() ? kBytesInFlight : kWideBytesInFlight;
      return std::min(floorPowerOfTwo(inFlight / (bytes * tile.adjacent * rows)), kMostRepeats);
    }
    if (tile.adjacent > 1) return 1;
    if (bytes == 1) return kMostRepeats;
    return !schedule_.group.loops.empty() && loadsInLoop(last) ? kRepeatsWithSharedLoop
                                                               : kRepeatsWithLoop;
  }

  /// As many of those as the last axis has room for.
  int repeatFor(const AxisTile& tile, int rows, bool hasFor) {
    const Dimension& last = stage_.axes.back();
    if (schedule_.scansCounter) return std::max(kCounterItems / tile.adjacent, 1);
    const int wanted = wantedRepeat(tile, rows, hasFor);
    if (wanted == 1) return 1;
    const int warps = work_.assume.sizeClass(ceilDiv(last.extent, tile.adjacent * kWarp), wanted);
    // A short row has no room for it, so the next axis out is repeated instead.
    const std::size_t outer = stage_.axes.size() - 2;
    if (warps < wanted && !hasFor && rows == 1 && stage_.axes.size() >= first_ + 2 &&
        canTile(stage_.axes[outer].index)) {
      schedule_.tiles[outer].repeat =
          std::min(wanted / warps, std::max(mostItems_ / tile.adjacent / warps, 1));
    }
    return warps;
  }

  /// How many elements side by side an item stores.
  int channels() {
    int most = 1;
    for (const Access& access : traffic_.heavy()) {
      if (access.isWrite())
        most = std::max(most, traffic_.denseStride(access, stage_.axes.back().index).value_or(1));
    }
    return most;
  }

  /// True if a loop fetches new elements in each iteration for each item along `axis`.
  bool loadsInLoop(Expr axis) {
    return std::ranges::any_of(traffic_.heavy(), [&](const Access& access) {
      return !access.loops.empty() && traffic_.moves(access, axis) &&
             traffic_.moves(access, access.loops.back()->results[0]);
    });
  }

  /// True if neighbouring items make atomic updates side by side. Those have no wide form, so they
  /// share a transaction only if neighbouring threads make them.
  bool updatesSideBySide(Expr axis) {
    return std::ranges::any_of(traffic_.accesses(), [&](const Access& access) {
      return access.isWrite() && access.stmt->kind != StmtKind::Store &&
             traffic_.denseStride(access, axis) == 1;
    });
  }

  /// True if items make atomic updates at places that data gives. Neighbours' are often side by
  /// side too, as in resampling.
  bool scatters(Expr axis) {
    return std::ranges::any_of(traffic_.accesses(), [&](const Access& access) {
      return access.stmt->kind == StmtKind::Accumulate && !traffic_.strideOf(access, axis);
    });
  }

  /// True if some load cannot start until another has ended.
  bool waitsForAnIndex() const {
    const ExprSet data = declaredIn(stage_.body);
    return std::ranges::any_of(traffic_.heavy(), [&](const Access& access) {
      return !access.isWrite() && mentionsAny(access.offset, data);
    });
  }

  /// How many neighbours along an outer axis a thread would gain from.
  int rowsFor(Expr axis) {
    if (!canTile(axis)) return 1;
    const int overlapping = traffic_.overlappingLoads(axis);
    const bool isDeep = overlapping >= kDeepOverlap || schedule_.tiles.back().adjacent == 1;
    int rows = overlapping == 0 ? 1 : isDeep ? kMostRowsPerThread : kUsualRowsPerThread;
    for (const Access& access : traffic_.accesses()) {
      if (!access.isWrite() && varies(access) && !traffic_.moves(access, axis))
        rows = std::max(rows, kUsualRowsPerThread);
    }
    // An axis along which memory runs wins over any other.
    return isCrossing(axis) ? kMostRowsPerThread + 1 : rows;
  }

  /// True if an access runs through memory along this outer axis, and so needs whole sectors of it.
  bool isCrossing(Expr axis) {
    const Expr last = stage_.axes.back().index;
    return std::ranges::any_of(traffic_.heavy(), [&](const Access& access) {
      return varies(access) && traffic_.denseStride(access, axis) == 1 &&
             !traffic_.denseStride(access, last);
    });
  }

  /// True if `access` moves with the last axis, or with the loop around it.
  bool varies(const Access& access) {
    return traffic_.moves(access, stage_.axes.back().index) ||
           (!access.loops.empty() && traffic_.moves(access, access.loops.back()->results[0]));
  }

  /// Gives each thread several items along the outer axis where they have most in common.
  int tileOuterAxis(int most) {
    std::size_t best = 0;
    int rows = 1;
    for (std::size_t k = first_; k + 1 < stage_.axes.size(); ++k) {
      const int wanted = rowsFor(stage_.axes[k].index);
      if (wanted <= rows) continue;
      best = k;
      rows = wanted;
    }
    if (rows == 1) return 1;
    if (crossingAxis() == best)
      most = std::min(most, std::max(schedule_.tiles.back().adjacent, kCrossingRows));
    rows = std::clamp(rows, 1, std::clamp(most, 1, kMostRowsPerThread));
    const Expr threads = work_.itemCount(stage_.axes) / schedule_.tiles.back().adjacent;
    // The axis must have room for two tiles, and the GPU must still have enough threads.
    while (rows > 1 &&
           (!work_.assume.prefer(le(rows * 2, stage_.axes[best].extent)) ||
            !work_.assume.prefer(le(workToReach(work_, Occupancy::Busy) * rows, threads)))) {
      rows /= 2;
    }
    return schedule_.tiles[best].adjacent = tuned("rows", rows);
  }

  Expr packetsAlong(std::size_t axis) {
    return ceilDiv(stage_.axes[axis].extent, schedule_.tiles[axis].perThread());
  }

  /// If the items are too few to fill the GPU, the warps of a block share each item's loops.
  void planGroupAcrossWarps() {
    Expr threads = work_.integer(1);
    for (std::size_t k = first_; k < stage_.axes.size(); ++k) threads = threads * packetsAlong(k);
    const Expr trips = typicalWork(work_, stage_.axes, stage_.body);
    if (work_.assume.prefer(le(workToReach(work_, Occupancy::Full), threads)) ||
        work_.assume.prefer(lt(trips, kFewestSharedIterations)))
      return;
    const int across =
        work_.assume.sizeClass(packetsAlong(stage_.axes.size() - 1), tuned("inner_threads", kWarp));
    schedule_.group.lanes = tuned(
        "lanes", std::min(kBlockThreads / across,
                          work_.assume.sizeClass(trips / kFewestIterationsPerLane, kBlockThreads)));
    if (!loadsInLoop(stage_.axes.back().index)) {
      for (SharedLoop& loop : schedule_.group.loops)
        loop.unroll = std::min(loop.unroll, kLightUnroll);
    }
    for (AxisTile& tile : schedule_.tiles) {
      if (&tile != &schedule_.tiles.back())
        tile.adjacent = std::min(tile.adjacent, kMostRowsAcrossWarps);
    }
  }

  /// Few threads with long work go in small blocks, so that every multiprocessor gets its share.
  int blockThreads() {
    if (schedule_.isCooperative() || !schedule_.bins.empty()) return kBlockThreads;
    return hasLoop(stage_.body) && hasFewItems() ? kSmallBlockThreads : kBlockThreads;
  }

  bool hasFewItems() {
    return work_.assume.prefer(
        lt(work_.itemCount(stage_.axes), workToReach(work_, Occupancy::HidesLatency)));
  }

  /// Deals the threads that the group leaves to the axes, from the last one out.
  void dealThreads() {
    if (stage_.axes.empty()) return;
    int left = std::max(tuned("threads", blockThreads()) / schedule_.group.lanes, 1);
    const std::size_t last = stage_.axes.size() - 1;
    const std::optional<std::size_t> crossing = crossingAxis();
    for (std::size_t k = last + 1; k-- > first_ && left > 1;) {
      if (crossing && k < last && k > *crossing) continue;
      const int inner = tuned("inner_threads", crossing ? kCrossedThreads : innerThreads());
      const int most = k == last && last > first_ ? std::min(left, inner) : left;
      schedule_.tiles[k].threads = work_.assume.sizeClass(packetsAlong(k), most);
      left /= schedule_.tiles[k].threads;
    }
    const bool hasInnermostGroup = schedule_.group.lanes > 1 && schedule_.group.isInnermost;
    schedule_.tiles[hasInnermostGroup ? 0 : last].threads *= left;
  }

  /// The outer axis, if any, along which the items' own accesses run while others run along the
  /// last.
  std::optional<std::size_t> crossingAxis() {
    for (std::size_t k = first_;
         k + 1 < stage_.axes.size() && !contains(stage_.body, StmtKind::For); ++k) {
      if (isCrossing(stage_.axes[k].index)) return k;
    }
    return std::nullopt;
  }

  /// The most threads that the last of several axes gets.
  int innerThreads() {
    const AxisTile& tile = schedule_.tiles.back();
    // Unaligned stores leave part sectors, which are cheapest if the same warp completes them.
    if (tile.adjacent == 1)
      return tile.repeat > 1 && !schedule_.isCooperative() ? kWarp : kRowThreads;
    // Rows that share loads share them best within one block.
    int sharing = 0;
    for (std::size_t k = first_; k + 1 < stage_.axes.size(); ++k)
      sharing += traffic_.overlappingLoads(stage_.axes[k].index) > 0 ? 1 : 0;
    return std::max(kRowThreads >> sharing, kFewestRowThreads);
  }

  Workspace& work_;
  const Stage& stage_;
  Traffic traffic_;
  std::size_t first_;  ///< The first axis that is not a chunk.
  int mostItems_ = 1;  ///< Of one thread.
  GpuSchedule schedule_;
};

}  // namespace

GpuSchedule planForGpu(Workspace& work, const Stage& stage) { return Planner(work, stage).run(); }

}  // namespace ndk::middle

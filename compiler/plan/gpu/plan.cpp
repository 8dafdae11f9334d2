#include "compiler/plan/gpu/plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/bins.h"
#include "compiler/plan/gpu/cached_reads.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A multiprocessor needs about this many bytes on their way for each of its threads.
constexpr int kBytesInFlight = 32;
constexpr int kLineBytes = 128;
constexpr int kSectorBytes = 32;
constexpr int kMaxItemsPerThread = 32;

/// Threads along the last axis where memory runs two ways, so that a warp spans both.
constexpr int kCrossedThreads = 8;

/// More than any other reason to tile an axis asks for.
constexpr int kCrossingRows = 64;
constexpr int kResidentThreads = 2048;

/// Items times statements, beyond which a tile costs more registers and compile time than it saves.
constexpr std::size_t kTileBudget = 2400;

int floorPowerOfTwo(std::int64_t value) {
  return static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

class Planner {
 public:
  Planner(Workspace& work, const Stage& stage)
      : work_(work), stage_(stage), traffic_(work, stage), first_(stage.isChunked ? 1 : 0) {
    schedule_.tiles.resize(stage.axes.size());
    std::size_t statements = 1;
    forEachStmt(stage.body, [&](const Stmt&) { ++statements; });
    maxItems_ = std::min(floorPowerOfTwo(static_cast<std::int64_t>(kTileBudget / statements)),
                         kMaxItemsPerThread);
    schedule_.scansCounter = std::ranges::any_of(
        stage.body, [](const Stmt& stmt) { return stmt.kind == StmtKind::GroupScan; });
  }

  GpuSchedule run() {
    if (!hasOwnAxes()) schedule_.bins = smallBins(work_, stage_);
    if (followAttribute()) return schedule_;
    if (!work_.assume.isInformed()) return planBlindly();
    if (!schedule_.scansCounter && planStaging(work_, stage_, traffic_, schedule_))
      return schedule_;
    if (!schedule_.scansCounter) schedule_.team = findTeam(work_, stage_, traffic_);
    if (!schedule_.team.loops.empty() && schedule_.team.isFastest) {
      planTeamPerItem();
    } else if (hasOwnAxes()) {
      planTiles();
    }
    if (schedule_.team.lanes == 1) schedule_.team = {};
    if (schedule_.team.lanes == 1 && hasOwnAxes()) planStrips();
    dealThreads();
    return schedule_;
  }

 private:
  bool hasOwnAxes() const { return stage_.axes.size() > first_; }
  int tuned(std::string_view name, int choice) const {
    return middle::tuned(work_, stage_, name, choice);
  }
  bool canTile(Expr axis) { return isJammable(stage_.body) && !traffic_.controlsLoop(axis); }

  bool followAttribute() {
    if (stage_.blockShape.empty()) return false;
    for (std::size_t k = 0; k < stage_.axes.size(); ++k)
      schedule_.tiles[k].threads = stage_.blockShape[k];
    return true;
  }

  /// Any sizes and strides: a thread for each item, or a warp if it has loops to share.
  GpuSchedule planBlindly() {
    schedule_.team = findTeam(work_, stage_, traffic_);
    const bool wantsTeam = work_.assume.isSmall() || !hasOwnAxes() || schedule_.team.isFastest;
    if (schedule_.team.loops.empty() || !wantsTeam) schedule_.team = {};
    if (!schedule_.team.loops.empty()) schedule_.team.lanes = hasOwnAxes() ? kWarp : kBlockThreads;
    schedule_.team.isFastest = true;
    if (!stage_.axes.empty()) schedule_.tiles.back().threads = kBlockThreads / schedule_.team.lanes;
    return schedule_;
  }

  /// The bytes that one item fetches, or else stores, counting each array once.
  int streamedBytes(Expr variable) {
    std::map<ArrayId, int> loaded, stored;
    for (const Access& access : traffic_.heavy()) {
      const int bytes = access.bytes * std::abs(traffic_.denseStride(access, variable).value_or(1));
      (access.isWrite() ? stored : loaded)[access.stmt->array] = bytes;
    }
    int total = 0;
    for (const auto& [array, bytes] : loaded.empty() ? stored : loaded) total += bytes;
    return std::max(total, 1);
  }

  void planTeamPerItem() {
    Team& team = schedule_.team;
    // Fewer, larger blocks have fewer bins to clear and to add up.
    const bool fillsBins = !schedule_.bins.empty() && !hasOwnAxes();
    sizeFastTeam(work_, stage_, fillsBins ? kLargestBlock : kBlockThreads, team);
    const TeamLoop& loop = team.loops[0];
    const bool isHeld =
        std::ranges::all_of(team.loops, [](const TeamLoop& l) { return l.heldGroups > 0; });
    if (!hasOwnAxes() || !isHeld || !canTile(stage_.axes.back().index)) return;
    const int bytes = streamedBytes(loop.counter) * loop.adjacent * loop.heldGroups;
    schedule_.tiles.back().repeat =
        tuned("repeat", std::min(floorPowerOfTwo(kBytesInFlight / bytes), 4));
  }

  void planTiles() {
    const Dimension& last = stage_.axes.back();
    AxisTile& tile = schedule_.tiles.back();
    const bool isLong = contains(stage_.body, StmtKind::For);
    const Expr items = work_.itemCount(stage_.axes);
    const bool hasItemsToSpare =
        !schedule_.team.loops.empty() ||
        work_.assume.prefer(le(work_.processors() * (isLong ? 2048 : 512), items));
    if (canTile(last.index) && hasItemsToSpare) {
      tile.adjacent = vectorWidth(work_, traffic_, traffic_.heavy(), last.index, work_.integer(0));
      if (updatesSideBySide(last.index)) tile.adjacent = 1;
      tile.adjacent = tuned("adjacent", std::min(tile.adjacent, maxItems_));
      if (schedule_.scansCounter && !work_.isMultiple(last.extent, tile.adjacent))
        tile.adjacent = 1;
      // Bytes stay packed in registers, so twice as many fit.
      const int rows =
          tileOuterAxis(floorPowerOfTwo(maxItems_ / (std::min(tile.adjacent, 8) * channels())));
      tile.repeat = tuned("repeat", std::min(repeatFor(tile, rows, isLong),
                                             std::max(maxItems_ / tile.adjacent / rows, 1)));
    }
    if (!schedule_.team.loops.empty()) considerSlowTeam();
  }

  /// Loops that no team shares need several loads on their way, if they run along a row of the
  /// item's own, or if there are too few items to hide the wait for each.
  void planStrips() {
    const Expr last = stage_.axes.back().index;
    for (const Access& access : traffic_.heavy()) {
      if (access.loops.empty() || access.isWrite() || !traffic_.moves(access, last)) continue;
      const Stmt& loop = *access.loops.back();
      const Expr counter = loop.results[0];
      const bool ownsRow =
          !traffic_.denseStride(access, last) && traffic_.denseStride(access, counter) == 1;
      const bool waits = traffic_.moves(access, counter) && hasFewItems();
      if ((!ownsRow && !waits) || !loop.operands[0].isLaunchInvariant() || !isJammable(loop.body) ||
          contains(loop.body, StmtKind::For) ||
          std::ranges::count(schedule_.strips, counter, &Strip::counter) != 0) {
        continue;
      }
      const int bytes = ownsRow && hasEffects(loop) ? kSectorBytes : kLineBytes;
      const int line = std::min({bytes / access.bytes, maxItems_, kMaxItemsPerThread});
      const int rounds = work_.assume.sizeClass(typicalTrips(work_, stage_.axes, loop) / 4, line);
      if (rounds == 1) continue;
      schedule_.strips.push_back({counter, tuned("strip", rounds)});
      std::ranges::fill(schedule_.tiles, AxisTile{});
    }
  }

  int repeatFor(const AxisTile& tile, int rows, bool isLong) {
    const Dimension& last = stage_.axes.back();
    if (schedule_.scansCounter) return std::max(kCounterItems / tile.adjacent, 1);
    int wanted = tile.adjacent > 1 ? 1 : streamedBytes(last.index) == 1 ? 8 : 4;
    // A team's loop is unrolled, which puts enough loads on their way.
    if (wanted == 4 && !schedule_.team.loops.empty() && streamsInLoop(last.index)) wanted = 2;
    if (!isLong) {
      const int bytes = streamedBytes(last.index) * tile.adjacent * rows;
      const bool isSlow = tile.adjacent == 1 || waitsForAnIndex();
      wanted = std::min(floorPowerOfTwo((isSlow ? kBytesInFlight : kBytesInFlight / 2) / bytes), 8);
    }
    if (wanted == 1) return 1;
    const int warps = work_.assume.sizeClass(ceilDiv(last.extent, tile.adjacent * kWarp), wanted);
    // A short row has no room for it, so the next axis out is repeated instead.
    const std::size_t outer = stage_.axes.size() - 2;
    if (warps < wanted && !isLong && rows == 1 && stage_.axes.size() >= first_ + 2 &&
        canTile(stage_.axes[outer].index)) {
      schedule_.tiles[outer].repeat =
          std::min(wanted / warps, std::max(maxItems_ / tile.adjacent / warps, 1));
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

  /// True if a loop fetches new elements in each round for each item along `axis`.
  bool streamsInLoop(Expr axis) {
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

  /// True if some load cannot start until another has ended.
  bool waitsForAnIndex() const {
    const ExprSet data = declaredIn(stage_.body);
    return std::ranges::any_of(traffic_.heavy(), [&](const Access& access) {
      return !access.isWrite() && mentionsAny(access.offset, data);
    });
  }

  /// How many neighbours along an outer axis a thread should take.
  int rowsFor(Expr axis) {
    if (!canTile(axis)) return 1;
    const int overlapping = traffic_.overlappingLoads(axis);
    const bool isDeep = overlapping >= 8 || schedule_.tiles.back().adjacent == 1;
    int rows = overlapping == 0 ? 1 : isDeep ? 8 : 4;
    for (const Access& access : traffic_.accesses()) {
      if (!access.isWrite() && varies(access) && !traffic_.moves(access, axis))
        rows = std::max(rows, 4);
    }
    return isCrossing(axis) ? kCrossingRows : rows;
  }

  /// True if an access runs through memory along this outer axis, and so needs whole sectors of it.
  bool isCrossing(Expr axis) {
    const Expr last = stage_.axes.back().index;
    return std::ranges::any_of(traffic_.heavy(), [&](const Access& access) {
      return varies(access) && traffic_.denseStride(access, axis) == 1 &&
             !traffic_.denseStride(access, last);
    });
  }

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
    // A second wide access to each row would find its sector half used.
    if (crossingAxis() == best) most = std::min(most, std::max(schedule_.tiles.back().adjacent, 4));
    rows = std::clamp(rows, 1, std::clamp(most, 1, 8));
    const Expr threads = work_.itemCount(stage_.axes) / schedule_.tiles.back().adjacent;
    while (rows > 1 && (!work_.assume.prefer(le(rows * 2, stage_.axes[best].extent)) ||
                        !work_.assume.prefer(le(work_.processors() * 512 * rows, threads)))) {
      rows /= 2;
    }
    return schedule_.tiles[best].adjacent = tuned("rows", rows);
  }

  Expr groupsAlong(std::size_t axis) {
    return ceilDiv(stage_.axes[axis].extent, schedule_.tiles[axis].perThread());
  }

  /// Too few items to fill the GPU: the warps of a block share each item's loops.
  void considerSlowTeam() {
    Expr threads = work_.integer(1);
    for (std::size_t k = first_; k < stage_.axes.size(); ++k) threads = threads * groupsAlong(k);
    const Expr trips = typicalWork(work_, stage_.axes, stage_.body);
    if (work_.assume.prefer(le(work_.processors() * kResidentThreads, threads)) ||
        work_.assume.prefer(lt(trips, 16)))
      return;
    const int across =
        work_.assume.sizeClass(groupsAlong(stage_.axes.size() - 1), tuned("inner_threads", kWarp));
    schedule_.team.lanes =
        tuned("lanes",
              std::min(kBlockThreads / across, work_.assume.sizeClass(trips / 2, kBlockThreads)));
    if (!streamsInLoop(stage_.axes.back().index)) {
      for (TeamLoop& loop : schedule_.team.loops) loop.unroll = std::min(loop.unroll, 2);
    }
    // The sums of a block's threads meet in shared memory, where there is room for only so many.
    for (AxisTile& tile : schedule_.tiles) {
      if (&tile != &schedule_.tiles.back()) tile.adjacent = std::min(tile.adjacent, 2);
    }
  }

  /// Few threads with long work go in small blocks, so that every multiprocessor gets its share.
  int blockThreads() {
    if (schedule_.isCooperative() || !schedule_.bins.empty()) return kBlockThreads;
    const bool isLong =
        contains(stage_.body, StmtKind::For) || contains(stage_.body, StmtKind::Loop);
    return isLong && hasFewItems() ? 2 * kWarp : kBlockThreads;
  }

  bool hasFewItems() {
    return work_.assume.prefer(lt(work_.itemCount(stage_.axes), work_.processors() * 1024));
  }

  /// Deals the threads that the team leaves to the axes, from the last one out.
  void dealThreads() {
    if (stage_.axes.empty()) return;
    int left = std::max(tuned("threads", blockThreads()) / schedule_.team.lanes, 1);
    const std::size_t last = stage_.axes.size() - 1;
    const std::optional<std::size_t> crossing = crossingAxis();
    for (std::size_t k = last + 1; k-- > first_ && left > 1;) {
      if (crossing && k < last && k > *crossing) continue;
      const int inner = tuned("inner_threads", crossing ? kCrossedThreads : innerThreads());
      const int most = k == last && last > first_ ? std::min(left, inner) : left;
      schedule_.tiles[k].threads = work_.assume.sizeClass(groupsAlong(k), most);
      left /= schedule_.tiles[k].threads;
    }
    const bool isFastTeam = schedule_.team.lanes > 1 && schedule_.team.isFastest;
    schedule_.tiles[isFastTeam ? 0 : last].threads *= left;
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

  int innerThreads() {
    const AxisTile& tile = schedule_.tiles.back();
    // Unaligned stores leave part sectors, which are cheapest if the same warp completes them.
    if (tile.adjacent == 1)
      return tile.repeat > 1 && !schedule_.isCooperative() ? kWarp : 2 * kWarp;
    // Rows that share loads share them best within one block.
    int sharing = 0;
    for (std::size_t k = first_; k + 1 < stage_.axes.size(); ++k)
      sharing += traffic_.overlappingLoads(stage_.axes[k].index) > 0 ? 1 : 0;
    return 2 * kWarp >> std::min(sharing, 2);
  }

  Workspace& work_;
  const Stage& stage_;
  Traffic traffic_;
  std::size_t first_;  ///< The first axis that is not a chunk.
  int maxItems_ = 1;
  GpuSchedule schedule_;
};

}  // namespace

GpuSchedule planForGpu(Workspace& work, const Stage& stage) { return Planner(work, stage).run(); }

}  // namespace ndk::middle

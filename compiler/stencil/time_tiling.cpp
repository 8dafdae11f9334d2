#include "compiler/stencil/time_tiling.h"

#include <cmath>
#include <limits>

#include "compiler/analysis/cost.h"
#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A loop makes two passes at least, so it needs more steps than that to gain.
constexpr int kFewestSteps = 3;
/// Longer passes gain nothing, and would keep a watchdog waiting.
constexpr int kMostSteps = 256;

// A GPU. Times are in cycles of one multiprocessor.

/// Half of a thread's registers hold cells, with `kTileThreadsPerProcessor` threads.
constexpr int kWordsPerThread = 64;
/// Bounds the statements of a step, for all of a thread's cells, and so the time to compile them.
constexpr int kMostStatements = 1600;
constexpr double kLaunchCycles = 6000;
constexpr double kBytesPerCycle = 14;        ///< From memory.
constexpr double kCachedBytesPerCycle = 28;  ///< From the second-level cache.
constexpr int kCachedBytesPerProcessor = 256 << 10;
constexpr double kInstructionsPerCycle = 100;
constexpr double kExchangesPerCycle = 32;  ///< Of words, by shuffles or in shared memory.
constexpr double kSweepCycles = 80;        ///< From one barrier to the next, at the least.
/// Sizes beyond these lead to the same plan.
constexpr int kLongExtent = 512;
constexpr int kManyCellsPerProcessor = 1 << 17;

// A CPU.

/// All the fields of a tile stay in the second-level cache.
constexpr int kCpuTileBytes = 256 << 10;
/// Fields that are smaller together stay in the last-level cache without any tiles.
constexpr std::int64_t kCpuCacheBytes = 16 << 20;
/// On a line the halo costs so little that a tile stays in the first-level cache, and pays as soon
/// as there are a few.
constexpr int kCpuLineTileBytes = 32 << 10;
constexpr int kFewestLineTiles = 4;
/// Rows shorter than this many times the other sides would be mostly the ends of vector loops.
constexpr int kCpuRowBias = 4;
/// Moving a byte from or to memory takes as long as so many operations on vectors' lanes.
constexpr double kCpuOperationsPerByte = 6;

/// What a step does for one cell.
struct Costs {
  int heldBytes = 0;  ///< Of the fields that are in use at once.
  int allBytes = 0;
  int movedBytes = 0;  ///< To and from memory, in a pass.
  int widestBytes = 1;
  int statements = 0;
  int operations = 0;
  int nests = 0;
};

Costs costsOf(const Kernel& kernel, const Stencil& stencil) {
  Costs costs;
  int largestTemporary = 0;
  for (const auto& [array, field] : stencil.fields) {
    const int bytes = sizeOf(kernel[array].type), held = std::max(bytes, kRegisterBytes);
    costs.heldBytes += held;
    costs.allBytes += bytes;
    costs.widestBytes = std::max(costs.widestBytes, bytes);
    if (field.need == Field::Need::Nowhere) largestTemporary = std::max(largestTemporary, held);
    if (field.need == Field::Need::Everywhere)
      costs.movedBytes += field.isWritten ? 2 * bytes : bytes;
  }
  // A field that is made from another takes over its registers as they come free.
  if (stencil.fields.size() > 1) costs.heldBytes -= largestTemporary;
  for (const Sweep& sweep : stencil.sweeps) {
    if (sweep.kind != Sweep::Kind::Nest) continue;
    const int operations = operationsIn(sweep.code);
    costs.statements += statementCount(sweep.code) + operations;
    costs.operations += sweep.thinDims.empty() ? operations + 1 : 0;
    ++costs.nests;
  }
  return costs;
}

/// Doubles a side until the product is `total`: each time the one with the greatest `urge`.
std::vector<int> grow(std::vector<int> sides, int total,
                      const std::function<double(std::size_t, int)>& urge) {
  for (const int side : sides) total /= side;
  for (; total > 1; total /= 2) {
    std::size_t best = 0;
    for (std::size_t dim = 1; dim < sides.size(); ++dim) {
      if (urge(dim, sides[dim]) > urge(best, sides[best])) best = dim;
    }
    sides[best] *= 2;
  }
  return sides;
}

/// Tilings differ in several ways that trade against each other, so this tries them all against a
/// rough estimate of the time that a step takes.
class Planner {
 public:
  Planner(Workspace& work, const Kernel& kernel, const Stencil& stencil)
      : work_(work), kernel_(kernel), stencil_(stencil), costs_(costsOf(kernel, stencil)) {
    for (const StencilDim& dim : stencil.dims) {
      cells_ = exactProduct(cells_, dim.extent);
      const int extent = extents_.emplace_back(work.assume.sizeClass(dim.extent, 2 * kLongExtent));
      isShort_.push_back(work.isGpu() && extent <= kLongExtent &&
                         work.assume.require(le(dim.extent, extent)));
    }
  }

  TimeTiling forGpu() {
    cellsPerProcessor_ =
        0.75 * work_.assume.sizeClass(cells_ / work_.processors(), kManyCellsPerProcessor);
    const int most = std::min(kWordsPerThread * kRegisterBytes / costs_.heldBytes,
                              kMostStatements / costs_.statements);
    const int widestPacket = findWidestPacket();
    for (int cells = most > 0 ? floorPowerOfTwo(most) : 0; cells >= 2; cells /= 2) {
      for (const int threads : {kTileThreadsPerProcessor / 2, kTileThreadsPerProcessor}) {
        TimeTiling tiling =
            shapeForGpu(work_.tuned("tile_cells", cells), work_.tuned("tile_threads", threads));
        if (sharedBytesOf(tiling) > work_.request.target.sharedBytesPerBlock) continue;
        for (tiling.packet = std::min(widestPacket, tiling.dims.back().patch); tiling.packet > 0;
             tiling.packet /= 2) {
          if (work_.tuned("tile_packet", tiling.packet) == tiling.packet)
            trySteps(tiling, [&](const TimeTiling& tried) { return gpuTimeOf(tried); });
        }
      }
    }
    return best_;
  }

  TimeTiling forCpu() {
    const auto urge = [&](std::size_t dim, int size) {
      return urgeToGrow(dim, size) * (dim + 1 == extents_.size() ? kCpuRowBias : 1);
    };
    const int bytes = isLine() ? kCpuLineTileBytes : kCpuTileBytes;
    const int cells = work_.tuned("cpu_tile", floorPowerOfTwo(bytes / costs_.allBytes));
    TimeTiling tiling;
    for (const int size : grow(std::vector<int>(extents_.size(), 1), cells, urge))
      tiling.dims.push_back({size});
    trySteps(tiling, [&](const TimeTiling& tried) {
      return redundancyOf(tried) * (costs_.operations + cpuMemoryTime() / tried.steps);
    });
    return best_;
  }

  /// A GPU always gains, since it saves launches too.
  Obstacle obstacle() {
    if (work_.isGpu()) return forGpu().obstacle;
    if (work_.tuned("time_tiles", 0) != 0) return forCpu().obstacle;
    const std::int64_t cached = isLine() ? kFewestLineTiles * kCpuLineTileBytes : kCpuCacheBytes;
    if (!work_.assume.prefer(lt(cached, cells_ * costs_.allBytes)))
      return Remark{Remark::FitsInCache};
    bestTime_ = std::max<double>(cpuMemoryTime() * costs_.nests, costs_.operations);
    return forCpu().obstacle;
  }

 private:
  bool isLine() const { return extents_.size() == 1; }
  double cpuMemoryTime() const { return kCpuOperationsPerByte * costs_.movedBytes; }

  /// A side that covers its dim has no use for more.
  double urgeToGrow(std::size_t dim, int size) const {
    const bool isCovered = extents_[dim] <= kLongExtent &&
                           size >= extents_[dim] * (stencil_.dims[dim].isPeriodic ? 2 : 1);
    return (isCovered ? 1e-3 : 1.0) * (stencil_.dims[dim].reach + 1.0 / kWarp) / size;
  }

  int findWidestPacket() {
    int packet = kWidestAccessBytes / std::max(costs_.widestBytes, kRegisterBytes);
    const auto divides = [&](const auto& field) {
      return work_.isMultiple(kernel_[field.first].shape.back(), packet);
    };
    while (packet > 1 && !std::ranges::all_of(stencil_.fields, divides)) packet /= 2;
    return packet;
  }

  TimeTiling shapeForGpu(int cells, int threads) const {
    const std::size_t last = extents_.size() - 1;
    std::vector<int> patches(last + 1, 1);
    patches[last] = std::min(cells, 4);
    std::vector<int> least = patches;
    // Enough to fill a few sectors of memory from each row.
    least[last] *= std::min(8, threads);
    const std::vector<int> sizes = grow(
        least, cells * threads, [&](std::size_t dim, int size) { return urgeToGrow(dim, size); });
    patches = grow(patches, cells, [&](std::size_t dim, int patch) {
      return patch == sizes[dim] ? 0 : dim == last ? 1e-6 : 1.0 / patch;
    });
    TimeTiling tiling;
    for (std::size_t dim = 0; dim <= last; ++dim)
      tiling.dims.push_back({sizes[dim], 0, patches[dim]});
    return tiling;
  }

  /// The bytes that a thread hands to others for one sweep: all, or those that leave its warp.
  int exchangedBytes(const TimeTiling& tiling, const Sweep& sweep, bool onlyShared) const {
    std::map<std::tuple<ArrayId, std::size_t, bool>, int> depths;
    forEachStmt(sweep.code, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Load || !stencil_.isField(stmt.array)) return;
      const Offset offset = offsetFromCell(work_, stmt);
      for (std::size_t dim = 0; dim < offset.size(); ++dim) {
        int& depth = depths[{stmt.array, dim, offset[dim] < 0}];
        if (!onlyShared || !tiling.isInWarp(dim)) depth = std::max(depth, std::abs(offset[dim]));
      }
    });
    int bytes = 0;
    for (const auto& [face, depth] : depths) {
      const int patch = tiling.dims[std::get<1>(face)].patch;
      bytes += std::min(depth, patch) * tiling.cellsPerThread() / patch *
               sizeOf(kernel_[std::get<0>(face)].type);
    }
    return bytes;
  }

  /// Sweeps take turns with two sets of arrays, one for each type.
  int sharedBytesOf(const TimeTiling& tiling) const {
    std::set<Type> types;
    for (const auto& [array, field] : stencil_.fields) types.insert(kernel_[array].type);
    int most = 0, sweeps = 0;
    for (const Sweep& sweep : stencil_.sweeps) {
      const int bytes = exchangedBytes(tiling, sweep, true);
      most = std::max(most, bytes);
      sweeps += bytes > 0 ? 1 : 0;
    }
    return most * tiling.threads() * std::min(sweeps, 2 * static_cast<int>(types.size()));
  }

  void trySteps(TimeTiling tiling, const std::function<double(const TimeTiling&)>& timeOf) {
    exchanged_ = 0;
    for (const Sweep& sweep : stencil_.sweeps) {
      if (sweep.thinDims.empty())
        exchanged_ += exchangedBytes(tiling, sweep, false) + exchangedBytes(tiling, sweep, true);
    }
    for (tiling.steps = 1; tiling.steps <= kMostSteps && setHalos(tiling); ++tiling.steps) {
      const bool gains = tiling.steps * costs_.nests > 1;
      if (!gains || work_.tuned("tile_steps", tiling.steps) != tiling.steps ||
          timeOf(tiling) >= bestTime_)
        continue;
      bestTime_ = timeOf(tiling);
      best_ = tiling;
    }
  }

  /// Gives false if they leave a tile no cell of its own.
  bool setHalos(TimeTiling& tiling) const {
    for (std::size_t dim = 0; dim < tiling.dims.size(); ++dim) {
      TileDim& tile = tiling.dims[dim];
      const int unit = dim + 1 == tiling.dims.size() ? tiling.packet : 1;
      const bool holdsAll =
          isShort_[dim] && !stencil_.dims[dim].isPeriodic && extents_[dim] <= tile.size;
      tile.halo = holdsAll ? 0 : (stencil_.dims[dim].reach * tiling.steps + unit - 1) / unit * unit;
      if (tile.own() <= 0) return false;
    }
    return true;
  }

  /// The cells of all tiles, over those of the grid.
  double redundancyOf(const TimeTiling& tiling) const {
    double redundancy = 1;
    for (std::size_t dim = 0; dim < tiling.dims.size(); ++dim) {
      const TileDim& tile = tiling.dims[dim];
      const double tiles = static_cast<double>(extents_[dim]) / tile.own();
      redundancy *=
          (extents_[dim] <= kLongExtent ? std::ceil(tiles) : tiles) * tile.size / extents_[dim];
    }
    return redundancy;
  }

  double gpuTimeOf(const TimeTiling& tiling) const {
    const double tileCells = tiling.cellsPerThread() * tiling.threads();
    const double cells = std::max(cellsPerProcessor_ * redundancyOf(tiling), tileCells);
    const bool isCached = cellsPerProcessor_ * costs_.movedBytes <= kCachedBytesPerProcessor;
    const double narrowness = 1 + 2.0 / (tiling.packet * costs_.widestBytes);
    const double memory =
        cells * costs_.movedBytes * narrowness / (isCached ? kCachedBytesPerCycle : kBytesPerCycle);
    const double arithmetic = cells * costs_.operations *
                              std::max(costs_.widestBytes / kRegisterBytes, 1) /
                              kInstructionsPerCycle;
    const double exchanges =
        cells / tiling.cellsPerThread() * exchanged_ / kRegisterBytes / kExchangesPerCycle;
    const double step =
        std::max(arithmetic, exchanges) +
        kSweepCycles * costs_.nests *
            std::max(cells / tileCells * tiling.threads() / kTileThreadsPerProcessor, 1.0);
    return (kLaunchCycles + memory) / tiling.steps + step;
  }

  Workspace& work_;
  const Kernel& kernel_;
  const Stencil& stencil_;
  Costs costs_;
  Expr cells_ = work_.integer(1);
  std::vector<int> extents_;   ///< Powers of two, rounded up.
  std::vector<bool> isShort_;  ///< The dim is never longer than that.
  double cellsPerProcessor_ = 0;
  int exchanged_ = 0;  ///< The bytes that a thread writes, reads or shuffles in a step.
  TimeTiling best_{Remark{Remark::WideReach}};
  double bestTime_ = std::numeric_limits<double>::infinity();
};

}  // namespace

int TimeTiling::cellsPerThread() const {
  int cells = 1;
  for (const TileDim& dim : dims) cells *= dim.patch;
  return cells;
}

int TimeTiling::threadStride(std::size_t dim) const {
  int stride = 1;
  while (++dim < dims.size()) stride *= dims[dim].threads();
  return stride;
}

int TimeTiling::threads() const { return threadStride(0) * dims[0].threads(); }

bool TimeTiling::isInWarp(std::size_t dim) const {
  return dims[dim].threads() == 1 || threadStride(dim) * dims[dim].threads() <= kWarp;
}

Obstacle obstacleToTimeTiles(Workspace& work, const Kernel& kernel, const Stencil& stencil,
                             Expr count) {
  const int forced = work.tuned("time_tiles", -1);
  if (forced == 0) return Remark{Remark::Overridden};
  if (stencil.obstacle) return stencil.obstacle;
  const Obstacle obstacle = Planner(work, kernel, stencil).obstacle();
  const bool hasFewSteps = !obstacle && forced < 0 && work.assume.prefer(lt(count, kFewestSteps));
  return hasFewSteps ? Remark{Remark::FewSteps} : obstacle;
}

TimeTiling planTimeTiles(Workspace& work, const Kernel& kernel, const Stencil& stencil) {
  Planner planner(work, kernel, stencil);
  return work.isGpu() ? planner.forGpu() : planner.forCpu();
}

}  // namespace ndk::middle

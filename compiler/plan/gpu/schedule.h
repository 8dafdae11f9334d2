#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/analysis/loops.h"
#include "compiler/plan/unrolling.h"
#include "compiler/variant/workspace.h"

/// A *packet* is a run of adjacent items, or iterations, that one thread takes, so that it can make
/// their accesses as one. Loops are named by their induction variables.
namespace ndk::middle {

/// How a block covers one axis.
struct AxisTile {
  int threads = 1;
  int adjacent = 1;  ///< The items of a packet.
  int repeat = 1;    ///< A thread's packets, which are interleaved with those of the other threads.

  int perThread() const { return adjacent * repeat; }
  int perBlock() const { return threads * perThread(); }
};

/// A loop whose iterations the lanes of a reduction group share.
struct SharedLoop {
  ir::Expr root;              ///< The loop after which the group combines its sums.
  ir::Expr induction;         ///< The one that is shared: the root, or one nested in it.
  std::vector<Reducer> sums;  ///< Those of the root.
  int adjacent = 1;           ///< The iterations of a packet.
  int unroll = 0;
  /// If not 0, the loop is written out as this many packets a lane, so that values stay in
  /// registers.
  int packetsInRegisters = 0;
  /// If not 0, a lane takes this many packets at a time, masking those past the end, so that a
  /// short loop of unknown length waits for memory only once or twice.
  int maskedPackets = 0;
  /// The alignment peel. If set, so many iterations are taken singly before the first packet.
  ir::Expr peel;
  /// The loop is a scan. Its group is part of one warp, and takes `unroll` tiles at a time.
  bool isScan = false;
};

/// The threads, called its lanes, that work on each item together.
struct ReductionGroup {
  int lanes = 1;
  /// Its lanes are neighbours in a warp. Otherwise neighbours have different items.
  bool isInnermost = true;
  std::vector<SharedLoop> loops;
  /// If it spans warps: how many sums of each `exchangedType` pass through shared memory at once.
  std::map<ir::Type, int> exchangeRows;
};

/// A load that reads a tile in shared memory.
struct CachedLoad {
  ir::Expr result;
  std::size_t axis = 0;  ///< The one that runs along each row of the tile.
  int padding = 0;       ///< Unused elements after each row, which spread a column over the banks.
};

/// Loads that a block makes together, into shared memory.
struct CachedReads {
  std::size_t across = 0;  ///< The axis that is tiled along with the last.
  /// If set, each load depends on one of the two axes and on this loop, and a tile has a row for
  /// each of `depth` iterations. Otherwise each depends on both, and is contiguous along `across`.
  ir::Expr induction;
  int depth = 0;
  int unroll = 0;  ///< Of the loop over the rows of a whole tile.
  std::vector<CachedLoad> loads;
};

/// A small output that each block accumulates in shared memory.
struct BinSet {
  ir::ArrayId output = ir::ArrayId::None;
  std::string name;       ///< That of the output.
  int capacity = 0;       ///< At least its number of elements.
  int copies = 1;         ///< A power of two. Threads that use different ones do not contend.
  bool mayDrift = false;  ///< One bin of one copy may get too many terms for a `float32` sum.
};

/// Every choice about how a stage runs on a GPU. The passes that carry it out decide nothing.
struct GpuSchedule {
  std::vector<AxisTile> tiles;  ///< One for each axis.
  ReductionGroup group;
  std::vector<Strip> strips;
  std::optional<CachedReads> cache;
  bool scansCounter = false;  ///< The stage has a `GroupScan`.
  std::vector<BinSet> bins;
  int sharedBytes = 0;     ///< All that a block declares.
  int residentBlocks = 0;  ///< If not 0, registers are rationed so that so many can be resident.

  int threads() const;
  /// How far apart in the block the lanes of a group are.
  int laneStride() const { return group.isInnermost ? 1 : threads() / group.lanes; }
  /// The stretch of threads over which they lie.
  int groupSpan() const { return laneStride() * group.lanes; }
  /// True if threads wait for one another within an item, so that none may skip its code.
  bool isCooperative() const { return group.lanes > 1 || cache || scansCounter; }
};

/// The type as which a sum passes between warps. Types of one size share it, and so one array,
/// which bounds the shared memory whatever the kernel sums.
ir::Type exchangedType(ir::Type type);

/// A line for each part, for `--print-after`.
std::string printSchedule(const GpuSchedule& schedule);

using LoopsByInduction = std::unordered_map<ir::Expr, const ir::Stmt*>;
LoopsByInduction loopsIn(const Stage& stage);

/// The first axis that does not number the chunks of a split reduction.
inline std::size_t firstOwnAxis(const Stage& stage) { return stage.isChunked ? 1 : 0; }

/// `Workspace::tuned`, for the kernel's own stage alone.
int tuned(const Workspace& work, const Stage& stage, std::string_view name, int choice);

}  // namespace ndk::middle

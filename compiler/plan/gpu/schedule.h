#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How a block covers one axis.
struct AxisTile {
  int threads = 1;
  int adjacent = 1;  ///< A thread's items that lie side by side: a group.
  int repeat = 1;    ///< A thread's groups, which are interleaved with those of the other threads.

  int perThread() const { return adjacent * repeat; }
  int perBlock() const { return threads * perThread(); }
};

/// A loop whose rounds the threads of a team share.
struct TeamLoop {
  ir::Expr root;     ///< The counter of the loop after which the team combines its sums.
  ir::Expr counter;  ///< That of the shared loop: the root, or one nested in it.
  int adjacent = 1;
  /// If not 0, the loop is written out as this many groups a thread, so that values stay in
  /// registers.
  int heldGroups = 0;
  int unroll = 0;
  /// If not 0, a lane takes this many groups at a time, masking those past the end, so that a short
  /// loop of unknown length waits for memory only once or twice.
  int maskedGroups = 0;
  /// If set, so many rounds are taken singly first, after which the groups are aligned.
  ir::Expr lead;
};

/// The threads that work on each item together.
struct Team {
  int lanes = 1;
  bool isFastest = true;  ///< Its lanes are neighbours in a warp.
  std::vector<TeamLoop> loops;
};

/// Loads that a block makes together, into shared memory.
struct Staging {
  std::size_t across = 0;  ///< The axis that is tiled along with the last.
  /// If set, each load depends on one of the two axes and on this loop, and a tile is `depth`
  /// rounds. Otherwise each depends on both axes, and is contiguous along `across`.
  ir::Expr counter;
  int depth = 0;
  ir::ExprSet loads;  ///< By their results.
};

/// A loop that one thread runs, `rounds` at a time.
struct Strip {
  ir::Expr counter;
  int rounds = 1;
};

/// Every choice about how a stage runs on a GPU. The passes that carry it out decide nothing.
struct GpuSchedule {
  std::vector<AxisTile> tiles;
  Team team;
  std::vector<Strip> strips;
  std::optional<Staging> staging;
  bool scansCounter = false;
  std::vector<ir::ArrayId> bins;
  int residentBlocks = 0;

  int threads() const;
  /// True if threads wait for one another within an item, so that none may skip its code.
  bool isCooperative() const { return team.lanes > 1 || staging || scansCounter; }
};

/// A few lines, for `--print-after`.
std::string printSchedule(const GpuSchedule& schedule);
using LoopsByCounter = std::unordered_map<ir::Expr, const ir::Stmt*>;
LoopsByCounter loopsIn(const Stage& stage);

/// `Workspace::tuned`, for the kernel's own stage alone.
int tuned(const Workspace& work, const Stage& stage, std::string_view name, int choice);

}  // namespace ndk::middle

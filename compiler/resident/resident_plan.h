#pragma once

#include <map>

#include "compiler/resident/replication.h"

namespace ndk::middle {

/// How one grid runs a run of steps.
struct ResidentPlan {
  Obstacle obstacle;
  int threads = 0;         ///< In a block.
  int residentBlocks = 0;  ///< As in `ir::Function`.
  Replication replication;
  /// For each function, how many of its blocks a resident block runs side by side.
  std::map<int, int> groups;
  ir::Expr blocks;      ///< The most that are of use.
  ir::Expr firstSlice;  ///< How many iterations to make before the host first looks.
};

ResidentPlan planResident(Workspace& work, const Launches& launches, StepRun steps);

}  // namespace ndk::middle

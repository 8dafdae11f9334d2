#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How much of the GPU a launch uses. The first two count blocks, and the others threads.
enum class Occupancy : std::uint8_t {
  OneBlockEach,  ///< No multiprocessor is idle.
  Balanced,      ///< Each has several blocks, so that all end at about the same time.
  Busy,          ///< Each has enough to do, if a thread has several items.
  HidesLatency,  ///< Each has enough to do while threads wait for their loads one by one.
  Full,          ///< No more threads can be resident.
};

/// The blocks, or threads, that a launch needs for `level`. Every question of whether there is
/// enough work for the GPU compares with this.
ir::Expr workToReach(Workspace& work, Occupancy level);

}  // namespace ndk::middle

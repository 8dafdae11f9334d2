#pragma once

#include "compiler/stencil/stencil.h"

namespace ndk::middle {

/// With so many threads on a multiprocessor, each has 128 registers.
constexpr int kTileThreadsPerProcessor = 512;

/// How a tile lies along one dim.
struct TileDim {
  int size = 1;
  int halo = 0;   ///< So many cells at each end belong to other tiles, and go stale.
  int patch = 1;  ///< GPU: the adjacent cells that one thread holds.

  int own() const { return size - 2 * halo; }
  int threads() const { return size / patch; }
};

/// The schedule of a time loop. Each pass over memory loads overlapping tiles, takes several steps
/// in each, and stores the cells that are still right.
struct TimeTiling {
  Obstacle obstacle;
  std::vector<TileDim> dims;
  int steps = 0;  ///< The most in one pass.
  /// GPU: cells move to and from memory in packets of so many along the last dim.
  int packet = 1;

  int cellsPerThread() const;
  int threads() const;
  /// From a thread to the next along `dim`.
  int threadStride(std::size_t dim) const;
  /// True if all the threads that differ along `dim` lie in one warp.
  bool isInWarp(std::size_t dim) const;
};

/// Why a loop of `count` steps cannot have tiles, or would not gain by them.
Obstacle obstacleToTimeTiles(Workspace& work, const ir::Kernel& kernel, const Stencil& stencil,
                             ir::Expr count);

TimeTiling planTimeTiles(Workspace& work, const ir::Kernel& kernel, const Stencil& stencil);

}  // namespace ndk::middle

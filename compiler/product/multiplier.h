#pragma once

#include "compiler/product/tile_memory.h"

namespace ndk::middle {

/// Where the present tile of a factor lies.
struct TileView {
  ir::Expr origin;
  int pitch = 0;
};

/// A thread's share of the sums of a tile, and the code that adds to them.
class Multiplier {
 public:
  Multiplier(Workspace& work, const Product& product, const Tiling& tiling,
             const TileMemory& memory, ir::Expr thread);

  ir::Block declare() const;
  ir::Block reset() const;
  /// Adds the terms of one tile of each factor. `meanwhile` goes where it delays that least.
  ir::Block multiply(const std::vector<TileView>& tiles, ir::Block meanwhile);
  /// Multiplies the sums of each row by the first word of that row in `factors`.
  ir::Block scaleRows(TileView factors) const;
  /// Stores the sums by rows, with the rows of each `Sum` after those of the last.
  ir::Block store(TileView totals) const;
  /// The same at the start of shared memory, once all threads are done with it; they may then read.
  ir::Block storeOverTiles(int pitch) const;

 private:
  using Values = std::vector<ir::Expr>;
  struct Cell {
    ir::Expr row;
    ir::Expr column;
  };

  ir::Expr firstOfWarp(Side side) const;
  /// So many adjacent rows or columns belong to one thread, without matrix units.
  int runOfThread(Side side) const;
  ir::Expr placeOfThread(Side side, int k) const;
  ir::Block store(TileView totals, const std::vector<Values>& sums) const;
  ir::Stmt awaitProducts(int pending) const;
  void assign(const std::vector<Values>& sums, ir::Block& out) const;
  ir::Matrices matricesOf(const Term& term) const;
  Values loadFragment(std::size_t factor, TileView tile, int first, int step, ir::Block& out) const;
  std::vector<Values> loadElements(std::size_t factor, TileView tile, ir::Expr first, int steps,
                                   ir::Block& out) const;
  void addTerm(const Term& term, const std::vector<Values>& elements, Values& sums,
               ir::Block& out) const;
  ir::Block multiplyInThreads(const std::vector<TileView>& tiles);
  ir::Block multiplyInWarps(const std::vector<TileView>& tiles, ir::Block meanwhile);
  ir::Block multiplyInWarpGroups(const std::vector<TileView>& tiles, ir::Block meanwhile);

  Workspace& work_;
  const Product& product_;
  const Tiling& tiling_;
  const TileMemory& memory_;
  ir::Expr warp_;
  ir::Expr lane_;
  std::vector<Cell> cells_;
  std::vector<Values> sums_;  ///< For each `Sum`, a variable for each cell.
};

}  // namespace ndk::middle

#pragma once

#include <functional>

#include "compiler/product/tile_memory.h"

namespace ndk::middle {

/// The tiles of one factor that a block goes through.
struct TileStream {
  Factor factor;
  Feed feed;
  TileLayout layout;
  int length = 0;  ///< Across the side.
  int depth = 0;
  int origin = 0;   ///< The first word of its buffers.
  int buffers = 0;  ///< 1 if every turn has the same tile.
  /// For a turn: the number of its tile across the side, and along the loops.
  std::function<std::array<ir::Expr, 2>(ir::Expr turn)> tileOf;

  ir::Expr bufferOf(ir::Expr turn) const { return turn % buffers * layout.words() + origin; }
  int end() const { return origin + buffers * layout.words(); }
};

/// The stream of a factor of `product`, whose buffers follow those of `streams`.
TileStream& addStream(std::vector<TileStream>& streams, const Product& product,
                      const Tiling& tiling, std::size_t factor);

/// Gives the code of a turn, with `copies` somewhere in it.
using TurnBuilder = std::function<ir::Block(ir::Expr turn, ir::Block copies)>;

/// A loop of `turns`, in each of which the tiles of every stream are in their buffers, while those
/// of later turns are on their way. `lag` is 1 if a turn's tiles are still read during the next.
ir::Block runPipeline(Workspace& work, const TileMemory& memory, const Dimension& thread,
                      const std::vector<TileStream>& streams, ir::Expr turns, int lag,
                      const TurnBuilder& buildTurn);

}  // namespace ndk::middle

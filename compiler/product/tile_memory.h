#pragma once

#include <span>

#include "compiler/product/tiling.h"

namespace ndk::middle {

/// The shared memory of a block that computes a product: one array, so that its sums can take the
/// place of its factors.
class TileMemory {
 public:
  /// `sum` is the type of the sums.
  TileMemory(Workspace& work, ir::Type sum, int words, bool isSwizzled);

  ir::Element at(ir::Expr word) const { return {array_, {word}}; }
  bool isDynamic() const { return work_[array_].isDynamic; }
  /// Loads `count` values of a `type` that fills a word, from a place that is aligned to them all.
  std::vector<ir::Expr> load(ir::Block& out, ir::Expr word, int count, ir::Type type) const;
  /// Likewise. Narrower values are packed into whole words.
  void store(ir::Block& out, ir::Expr word, std::span<const ir::Expr> values) const;

 private:
  Workspace& work_;
  ir::ArrayId array_;
};

/// One of the packets of a tile, which the threads of a block take in turn.
struct Packet {
  ir::Expr line;
  ir::Expr place;  ///< In that line.
};

/// The packet that `thread` takes in turn `turn`. Both counts are powers of two.
Packet packetFor(const Dimension& thread, ir::Expr turn, int perLine);

/// An item of a packet, or the last item if it lies beyond that.
struct Position {
  ir::ExprMap indices;
  ir::Expr exists;
};

/// Of element `element` in packet `packet` of tile `tile`, where tiles of `length` items and
/// packets of `width` count through `dims`.
Position positionIn(Workspace& work, const Dimensions& dims, ir::Expr tile, int length,
                    ir::Expr packet, int width, ir::Expr element);

}  // namespace ndk::middle

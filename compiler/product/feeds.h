#pragma once

#include "compiler/product/product.h"

namespace ndk::middle {

/// How the tiles of a factor get into shared memory.
struct Feed {
  bool isTransposed = false;  ///< A line of a tile runs across the side, not along the loops.
  int width = 1;              ///< So many adjacent elements are a thread's packet.
  bool isCopied = false;      ///< Packets are copied in the background, and not computed.
  bool isPacked = false;      ///< They come from a buffer that an earlier stage writes.
};

/// A factor that is an element of an array, or zero.
struct Source {
  ir::Block code;  ///< Computes the indices, and `isPresent`.
  ir::Element element;
  ir::Expr isPresent;
};

std::optional<Source> sourceOf(const Workspace& work, const Factor& factor);

/// True if a load of `factor` goes through memory with `dim`.
bool runsAlong(Workspace& work, const Factor& factor, const Dimension& dim);

/// Puts last the loop that tiles are best cut from.
void orderLoops(Workspace& work, Product& product);

/// What the engine that multiplies the tiles asks of them.
struct FeedNeeds {
  bool hasCopies = true;     ///< The GPU can copy in the background.
  bool mayTranspose = true;  ///< It can take a transposed tile.
  /// If set, it has its full speed only where tiles are transposed, or only where they are not.
  std::optional<bool> wantsTransposed;
};

Feed chooseFeed(Workspace& work, const Product& product, const Factor& factor, FeedNeeds needs);

}  // namespace ndk::middle

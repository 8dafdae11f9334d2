#pragma once

#include "compiler/product/tiling.h"

namespace ndk::middle {

/// A loop that adds a weighted row to a local array: `o(d) = o(d) * keep + weight * v(j, d)`. Over
/// all the iterations around it, that is a product of the weights and `v`.
struct WeightedSum {
  ir::ArrayId array = ir::ArrayId::None;
  int length = 0;
  ir::ExprSet loops;  ///< Its induction variable, and those of any that only scale the array.
  ir::Expr weight;  ///< The mutable variables that the item sets in its place; `keep` may be null.
  ir::Expr keep;
  Product product;  ///< The factors of its rows are expressions of `weight`.
  Tiling tiling;
};

/// An item with a loop, each iteration of which makes a sum and then does anything with it, such as
/// a search or a running softmax. The iterations are the columns of a product.
struct RowLoop {
  ir::Block before;
  ir::Stmt loop;
  ir::Block after;
  std::vector<ir::Expr> bounds;  ///< The loop has no iteration where one of these is negative.
  Product product;               ///< Its item is one iteration.
  Tiling tiling;                 ///< It has a thread for each row.
  bool hasOneTile = false;       ///< One tile is as deep as the sum is long.
  std::optional<WeightedSum> second;
};

/// Nothing unless the stage has that form, and is worth tiling.
std::optional<RowLoop> planRowLoop(Workspace& work, const Stage& stage);

/// How far apart the rows of totals lie. A row also has room for its weights, and then its `keep`.
int pitchOfRows(const RowLoop& plan);

/// The words of shared memory that the tiles of the factors take, and that a block takes in all.
int wordsOfStreams(const RowLoop& plan);
int wordsOf(const RowLoop& plan);

}  // namespace ndk::middle

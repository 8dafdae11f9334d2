#pragma once

#include "compiler/product/product.h"

/// Triangles: conditions and loop bounds that are linear in the indices.
namespace ndk::middle {

/// The parts of a conjunction.
void addConditions(ir::Expr condition, std::vector<ir::Expr>& conditions);

/// An expression that is linear in `dims`, and is negative just where `condition` is false; or
/// null.
ir::Expr asBound(Workspace& work, ir::Expr condition, const Dimensions& dims);

/// A fixed range that holds the iterations of a loop, whatever the indices around it.
struct Cover {
  Dimension dimension;
  ir::Expr induction;                ///< The loop's variable, in terms of the dimension's index.
  std::vector<ir::Expr> conditions;  ///< Where the loop has that iteration.

  ir::Expr longest;  ///< The most iterations that the loop has.
  bool isMostlyIdle = false;

  /// The body of `loop`, for one index of the dimension.
  ir::Block iteration(const ir::Stmt& loop) const;
};

/// Nothing if the bounds are not linear in `around`. `index`
/// counts the values of the loop's variable plus `shift`.
std::optional<Cover> coverOf(Workspace& work, const ir::Stmt& loop, const Dimensions& around,
                             ir::Expr index, ir::Expr shift = {});

/// `length` items along a side, from `first` on.
struct Stretch {
  ir::Expr first;
  ir::Expr length;
};

struct TileRange {
  ir::Expr first;
  ir::Expr count;
};

/// The tiles of `length` along `dims` that may have a term which counts, for the rows and columns
/// of `stretches`.
TileRange tilesWithTerms(Workspace& work, const Product& product,
                         const std::array<Stretch, 2>& stretches, const Dimensions& dims,
                         int length);

}  // namespace ndk::middle

#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

/// Sums along the rows of a matrix and down its columns, made in one pass over it. The matrix is
/// cut into chunks of rows and bands of columns, and each piece makes a part of each of its sums.
namespace ndk::middle {

struct TwoWaySum {
  ir::Stmt update;
  bool isDown = false;  ///< It keeps the columns apart.
  /// Indexed by the chunk and the column if `isDown`, and else by the band and the row.
  ir::ArrayId parts = ir::ArrayId::None;

  ir::Expr identity() const;
};

struct TwoWaySums {
  ir::Stage stage;              ///< Its axes are the rows and the columns.
  std::vector<TwoWaySum> sums;  ///< In the order of the item's writes.

  const ir::Dimension& rows() const { return stage.axes[0]; }
  const ir::Dimension& columns() const { return stage.axes[1]; }

  /// Makes the array of each sum's parts, and gives the stages that add those up.
  std::vector<ir::Stage> addUpParts(Workspace& work, ir::Expr chunks, ir::Expr bands);
};

/// Nothing, unless the matrix is large, and its items only compute terms from inputs, for sums of
/// both kinds.
std::optional<TwoWaySums> findTwoWaySums(Workspace& work, const ir::Stage& stage);

}  // namespace ndk::middle

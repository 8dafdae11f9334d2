#pragma once

#include "compiler/product/product.h"

/// Working buffers on either side of a product, with the stages that write or read them.
namespace ndk::middle {

/// Gives the stage that writes `factor` out, and makes it a load from there. Memory runs across the
/// side if `isTransposed`, and otherwise along the loops; zeros make each run a multiple of `unit`.
Stage packFactor(Workspace& work, const Product& product, Factor& factor, bool isTransposed,
                 int unit);

/// The elements of the buffer that `packFactor` would make.
ir::Expr packedElementsOf(Workspace& work, const Product& product, const Factor& factor);

/// Totals that wait for a later stage, with a part for each chunk of the loops.
class StoredTotals {
 public:
  /// `extents` are those of the rows and the columns, or more.
  StoredTotals(Workspace& work, const Product& product, Dimension chunk,
               std::array<ir::Expr, 2> extents);

  ir::Element elementOf(std::size_t sum, ir::Expr row, ir::Expr column) const;
  /// The stage that finishes the items. If `isMirrored`, only columns up to the row's were stored.
  Stage finish(bool isMirrored) const;

 private:
  Workspace& work_;
  const Product& product_;
  Dimension chunk_;
  std::vector<ir::ArrayId> buffers_;
};

}  // namespace ndk::middle

#pragma once

#include <array>
#include <optional>

#include "compiler/variant/workspace.h"

/// A *product* is a sum over loops, whose terms are made of *factors* that each change with only
/// the rows or only the columns of the items. So a tile of items can share tiles of the factors.
namespace ndk::middle {

using Dimensions = std::vector<Dimension>;

enum Side : std::uint8_t { kRows, kColumns };

struct Factor {
  Side side = kRows;
  ir::Block code;  ///< Has no effect, and is safe for any indices within their extents.
  ir::Expr value;
  ir::Expr name;      ///< Stands for the value in terms.
  Dimensions across;  ///< The indices that number the rows or the columns, outermost first.
  Dimensions along;   ///< Those that number the iterations.
};

struct Term {
  std::size_t sum = 0;
  ir::Expr value;
  bool isNegated = false;
  /// Set if the value is a factor of the rows times one of the columns.
  std::optional<std::array<std::size_t, 2>> pair;
};

/// What one loop folds into one variable. A complex one has two: its real part, and then the other.
struct Sum {
  ir::Expr loop;  ///< Its induction variable.
  ir::Expr variable;
  ir::Combine combine = ir::Combine::Add;
  ir::Expr total;  ///< Stands for all the terms together.
  ir::Expr value;  ///< What the variable gains, in terms of `total`.
};

struct Product {
  Dimensions axes;   ///< Of the stage: those of the next two members, in their old order.
  Dimensions batch;  ///< Along these, items share nothing.
  std::array<Dimensions, 2> sides;
  Dimensions depth;  ///< The loops, outermost first.
  std::vector<Factor> factors;
  std::vector<Term> terms;
  std::vector<Sum> sums;  ///< Their totals have one type.
  /// Linear in the indices. No term counts where one of these is negative.
  std::vector<ir::Expr> bounds;
  ir::Block item;  ///< With its loops as written.
  ir::Expr when;   ///< Where this is false, those add nothing.
  bool isConditional = false;
  bool isSplit = false;     ///< A factor has become several, whose sum it is.
  bool isReshaped = false;  ///< Some of the axes were loops of the stage.
  /// The terms were regrouped, or some are zeros in place of none. A sum that is not finite may
  /// then be wrong, and is made again as written.
  bool needsFinite = false;
  ir::SiteId site = ir::SiteId::None;

  ir::Type type() const { return sums[0].total.type(); }
  bool hasOnlyPairs() const;
};

/// The item, with each loop replaced by updates from the totals.
ir::Block finishedItem(Workspace& work, const Product& product);

/// True if the total at (row, column) is that at (column, row).
bool isSymmetric(Workspace& work, const Product& product);

/// True if iterations whose factors are all zero change no sum.
bool ignoresZeros(Workspace& work, const Product& product);

/// The indices of item `packet * width + element`, counting through `dims` in order. The last
/// extent must be a multiple of `width`.
ir::ExprMap digitsOf(const Dimensions& dims, ir::Expr packet, int width = 1, ir::Expr element = {});

/// The reverse: the number of the item at the indices of `dims`.
ir::Expr flatIndexOf(Workspace& work, const Dimensions& dims);

/// `index`, or the last below `count` if it is beyond that.
inline ir::Expr clamped(ir::Expr index, ir::Expr count) { return min(index, max(count - 1, 0)); }

ir::Expr isFinite(ir::Expr value);

}  // namespace ndk::middle

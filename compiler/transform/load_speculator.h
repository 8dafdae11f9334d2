#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a load safe to run where the source would skip it. The proof that it is in range may have
/// rested on the branch, the short circuit or the `break` that it is taken past.
class LoadSpeculator {
 public:
  /// For the loads in `body`, the code of an item along `axes`.
  LoadSpeculator(Workspace& work, std::vector<Dimension> axes, const ir::Block& body);

  /// False if the array may have no element to load.
  bool canClamp(const ir::Stmt& load);
  /// Moves each index that may be out of range to the nearest one in range.
  void clamp(ir::Stmt& load);

 private:
  bool staysInside(ir::Expr index, ir::Expr extent);

  Workspace& work_;
  std::vector<Dimension> ranges_;  ///< The axes, and the loops from a constant to a size.
  ir::ExprMap fromZero_;           ///< The index of each such loop, were it counted from 0.
};

}  // namespace ndk::middle

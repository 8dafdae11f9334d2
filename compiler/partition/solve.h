#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// A loop whose iterations sum over all that the earlier ones gave: a triangular solve, or a
/// left-looking factorisation. Each may end in a nest over the *rows* that come after its own.
struct Solve {
  /// A loop that ends in adding `term` to a sum, and does nothing else.
  struct Sum {
    const ir::Stmt* loop = nullptr;
    ir::Expr term;
    ir::Expr fixed;        ///< The bound that is the same in every iteration.
    std::int64_t gap = 0;  ///< From the outer index to the other bound.
    bool isOfRow = false;  ///< It stands in the nest over the rows.
  };

  const ir::Stmt* loop = nullptr;
  int step = 1;  ///< Or -1.
  ir::Expr count;
  std::vector<Sum> sums;
  /// Null, or that nest. An item writes only its own row, and reads only that and finished ones.
  const ir::Stmt* rows = nullptr;
};

/// Gives `loop` as one, if it is long enough to gain by blocks.
std::optional<Solve> findSolve(Workspace& work, const ir::Kernel& kernel, const ir::Stmt& loop);

}  // namespace ndk::middle

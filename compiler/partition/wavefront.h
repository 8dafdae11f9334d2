#pragma once

#include "compiler/analysis/reducers.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Loops that lie in each other, and that each carry a dependence. Their iterations can still run
/// in *fronts*: those whose counters have the same weighted sum are independent.
struct Wavefront {
  struct Loop {
    ir::Expr index;
    ir::Expr begin;
    int step = 1;  ///< Or -1.
    ir::Expr count;
    std::int64_t weight = 1;  ///< It is 1 for the last.
  };
  std::vector<Loop> loops;
  ir::Block item;
  /// The arrays that the items only accumulate into, and in any order.
  std::set<ir::ArrayId> totals;
  /// The same for outer variables.
  std::vector<Reducer> reducers;

  /// How many fronts there are from the first item to the last, of the loops from `first` on.
  ir::Expr frontsFrom(std::size_t first) const;
};

/// The wavefront that starts at `loop`, if there is one that pays.
std::optional<Wavefront> findWavefront(Workspace& work, const ir::Kernel& kernel,
                                       const ir::Stmt& loop);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// An iteration that keeps its sums relative to the exponential of a running maximum, so that they
/// cannot overflow. A run of iterations can find its maximum first, and rescale the sums once.
///
///     next = max(top, s)                    raise:  top = max(top, s)
///     keep = exp(top - next)                        check = check + top * 0
///     total = total * keep + exp(s - next)  add:    total = total + exp(s - top)
///     top = next
struct RunningScale {
  ir::Expr top;
  /// A variable for the caller to declare as 0. It becomes NaN where `keep` would have.
  ir::Expr check;
  std::vector<ir::Expr> sums;
  ir::Block raise;
  ir::Block add;

  /// What the sums must be multiplied by, once `raise` has run for iterations that began with
  /// `top` at `before`.
  ir::Expr factorSince(ir::Expr before) const;
};

/// `weight` is a variable that the iteration only sets, to a term of such a sum. `keep` is one
/// that it only rescales; neither is among the `sums`.
std::optional<RunningScale> findRunningScale(Workspace& work, const ir::Block& iteration,
                                             ir::Expr weight, ir::Expr keep);

}  // namespace ndk::middle

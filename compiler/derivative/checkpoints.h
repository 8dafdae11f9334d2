#pragma once

#include "compiler/derivative/elements.h"
#include "compiler/derivative/liveness.h"

/// A *checkpoint* is a copy of what a loop carries, from which later iterations are computed again.
namespace ndk::derivative {

/// Room for `slots` copies of `state`, which are variables and arrays that `loop` changes.
class Checkpoints {
 public:
  Checkpoints(Draft& draft, const ir::Stmt& loop, const Live& state, ir::Expr slots,
              ir::Block& allocations);

  ir::Block save(ir::Expr slot) const;
  ir::Block restore(ir::Expr slot) const;
  /// Makes `code` start from the checkpoint, and leave the state itself alone.
  void runFrom(ir::Expr slot, ir::Block& code) const;

 private:
  struct Saved {
    ir::ArrayId original;
    Slab slab;
    ir::ArrayId copies;
  };

  Draft& draft_;
  ir::SiteId place_;
  std::vector<std::pair<ir::Expr, ir::ArrayId>> variables_;
  std::vector<Saved> arrays_;
};

/// `loop` as a loop over segments, whose number and length are near the square root of `mostTrips`.
/// Its inner loop is the last statement of its body.
ir::Stmt inSegments(Draft& draft, ir::Stmt loop, ir::Expr mostTrips);

/// Runs `adjoint`, that of the body of `loop`, for each iteration from the last, with the state
/// that it had. This keeps a fixed number of checkpoints, however long the loop is. It starts from
/// the state before the loop, and spoils it.
ir::Block reverseInFixedMemory(Draft& draft, const ir::Stmt& loop, ir::Block adjoint, Live needs);

/// The primal variables and arrays from outside `stmt` that it changes, among those of `live`.
Live changedBy(const Draft& draft, const ir::Stmt& stmt, const Live& live);

}  // namespace ndk::derivative

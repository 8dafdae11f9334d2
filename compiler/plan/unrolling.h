#pragma once

#include <cstdint>
#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A loop that one thread runs, `iterations` at a time.
struct Strip {
  ir::Expr induction;
  int iterations = 1;
};

/// The trip count of `stmt`, if it is a `For` with a step of 1 and constant bounds that is short
/// enough to unroll completely.
std::optional<std::int64_t> tripsToUnroll(const Workspace& work, const ir::Stmt& stmt);

/// True if `repeat` has a few steps, which branch on their number. It is not changed.
bool hasDistinctSteps(ir::Repeat& repeat);

/// The induction variables of the short loops that a GPU does better to keep: those that a
/// reduction group should share, those that walk a long row in order, and those of large products,
/// whose reads will be cached.
ir::ExprSet loopsToKeep(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

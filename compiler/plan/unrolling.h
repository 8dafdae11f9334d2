#pragma once

#include <cstdint>
#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The trip count of `stmt`, if it is a `For` with a step of 1 and constant bounds that is short
/// enough to unroll completely.
std::optional<std::int64_t> tripsToUnroll(const ir::Stmt& stmt);

/// The induction variables of the short loops that a GPU does better to keep: those that a
/// reduction group should share, and those of large products, whose reads will be cached.
ir::ExprSet loopsToKeep(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

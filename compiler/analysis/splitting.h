#pragma once

#include <span>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The one loop inside `outer` that does all its work, so that its rounds can be shared out
/// across all of `outer`; or null.
const ir::Stmt* soleInnerLoop(Workspace& work, const ir::Stmt& outer);

/// A long loop to be cut into chunks, which become a new first axis.
struct Split {
  std::size_t statement = 0;  ///< The top-level loop, which `canSplit`.
  ir::Expr counter;           ///< Its own, or that of a `soleInnerLoop`, with fixed bounds.
  ir::Expr chunks;            ///< At most this many; above 0.
  std::int64_t unit = 1;      ///< Each chunk but the last is a multiple of this.
};

bool canSplit(Workspace& work, const Stage& stage, std::size_t statement);
bool hasFixedBounds(const ir::Stmt& loop);
bool isObservable(const ir::Block& block);

/// True if `before` may be repeated at any time, even once `loop` has run.
bool isRepeatable(std::span<const ir::Stmt> before, const ir::Stmt& loop);
ir::Block slice(const ir::Block& block, std::size_t begin, std::size_t end);

}  // namespace ndk::middle

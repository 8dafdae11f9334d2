#pragma once

#include <span>

#include "compiler/variant/workspace.h"

/// Whether the iterations of a loop can become items.
namespace ndk::middle {

/// A long loop to be split into chunks, which become a new first axis.
struct Split {
  std::size_t statement = 0;  ///< The top-level loop, which `canSplit`.
  /// Its induction variable, or that of a `soleInnerLoop` with fixed bounds.
  ir::Expr induction;
  ir::Expr chunks;              ///< At most this many; above 0.
  std::int64_t unit = 1;        ///< The length of each chunk but the last is a multiple of this.
  bool isPerIteration = false;  ///< Each iteration becomes an item, and `chunks` is their number.
};

/// True if the statements before the top-level `statement` can run in a stage of their own, and the
/// stage can get another axis.
bool canCutBefore(const Stage& stage, std::size_t statement);

/// True if the top-level `statement` is a loop whose iterations may be shared out among new items,
/// each of which repeats the statements before it.
bool canSplit(Workspace& work, const Stage& stage, std::size_t statement);

/// The one loop inside `outer` that does all its work, so that its iterations can be shared out
/// across all of `outer`; or null.
const ir::Stmt* soleInnerLoop(Workspace& work, const ir::Stmt& outer);

/// True if the host can tell where `loop`, a `For`, begins and ends.
bool hasFixedBounds(const ir::Stmt& loop);

/// True if `block` writes memory, prints or can fail.
bool isObservable(const ir::Block& block);

/// True if `before` may be repeated at any time, even once `loop` has run.
bool isRepeatable(std::span<const ir::Stmt> before, const ir::Stmt& loop);

/// A copy of the statements from `begin` up to `end`.
ir::Block slice(const ir::Block& block, std::size_t begin, std::size_t end);

}  // namespace ndk::middle

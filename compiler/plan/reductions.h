#pragma once

#include <optional>

#include "compiler/analysis/accumulations.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/variant/workspace.h"

/// The choices among the ways of making a reduction.
namespace ndk::middle {

/// If there are too many `bundles` for each to get a pass over the inputs, drops those that may be
/// left to atomics: that keep some axis apart, and have no `repeatable` site.
void dropOptionalBundles(std::vector<Bundle>& bundles, const Sites& repeatable);

/// Removes the bundle that `stage` should reduce itself: of those that it can, the one that keeps
/// the fewest axes apart.
std::optional<Bundle> takeOwnBundle(const Stage& stage, std::vector<Bundle>& bundles);

/// True if the items of `stage`, whose sums keep just the `kept` axes apart, have long loops of
/// their own. They had better stay items, so that those loops can be planned for.
bool hasLongItems(Workspace& work, const Stage& stage, const std::vector<Dimension>& kept);

/// How many loops the `reduced` axes should be merged into: one, or two so that the last, which
/// runs through memory, needs no division.
std::size_t loopsForAxes(const Workspace& work, const std::vector<Dimension>& reduced);

/// Among how many workers, at least 1, to share `items` if each needs a copy of `elements`.
/// A worker has `width` threads.
ir::Expr workersForCopies(Workspace& work, ir::Expr items, ir::Expr elements, ir::Expr width);

/// True if `stmt` costs so little that each chunk of a split reduction after it may repeat it.
bool isCheapToRepeat(Workspace& work, TermCounts& counts, const ir::Stmt& stmt);

}  // namespace ndk::middle

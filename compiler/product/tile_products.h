#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Takes from `shareNests` the items that gain more from tiles: it marks the loops of one that is a
/// product, and splits one that has a product among its nests (see `splitItems`).
std::vector<Stage> claimProducts(Workspace& work, Stage stage);

/// Marks the loops that `tileProducts` will take, so that they are not unrolled before that.
void keepProductLoops(Workspace& work, Stage& stage);

/// Replaces each stage that is a large product by those that compute it in tiles. On a GPU the
/// main one is cooperative.
///
///     stage [i in n, j in m]          stage [tile, thread]
///       for k in 0:p                    for turn in 0:p / 64
///         s = s + a(i, k) * b(k, j)       await_copies; barrier
///       c(i, j) = s                       sums = start_product the tiles of a and b, sums
///                                         copy_async later tiles
///                                       for each of the thread's items: c(i, j) = its total
void tileProducts(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

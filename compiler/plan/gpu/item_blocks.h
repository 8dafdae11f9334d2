#pragma once

#include <optional>
#include <vector>

#include "compiler/analysis/nest_sharing.h"
#include "compiler/variant/workspace.h"

/// Whether a block of threads runs each item of a stage, and how it is laid over the item's nests.
namespace ndk::middle {

/// The threads of such a block, a power of two and at least a warp; or 0 if an item does better by
/// itself, or with a reduction group.
int threadsPerItem(Workspace& work, const Stage& stage);

/// The axes of a stage and the loops around a statement, which give an idea of the loops inside.
using Surroundings = std::vector<Dimension>;
Surroundings inside(Workspace& work, Surroundings around, const ir::Stmt& stmt);

struct SharedAxis {
  int threads = 1;
  bool isShort = false;  ///< A thread has too few iterations for unrolling to pay.
};

/// One for each of the nest's `sharing.axes`. Together they have all `threads`.
std::vector<SharedAxis> layThreads(Workspace& work, Surroundings around, const ir::Stmt& nest,
                                   const NestSharing& sharing, int threads);

/// A local array as a flat one in shared memory.
struct SharedLayout {
  std::vector<ir::Expr> shape;  ///< Its own, with padding.
  int capacity = 0;             ///< In elements.
};

/// Nothing if `local` may need more than `bytes`.
std::optional<SharedLayout> fitInSharedMemory(Workspace& work, const ir::Array& local, int bytes);

}  // namespace ndk::middle

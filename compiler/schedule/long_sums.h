#pragma once

#include "compiler/schedule/workspace.h"

/// A `float32` sum that takes its terms one by one drifts, and at 2^24 equal terms stops growing.
/// These passes keep long sums in locals accurate, unless the kernel is strict. Shadows do the same
/// for outputs.
namespace ndk::schedule {

/// Carries a local array in `float64` if a loop may add very many terms to one of its elements.
void widenLongLocalArrays(Workspace& work, Nest& nest);

/// True if a loop may add very many terms to a variable on one thread. `threadsOf` says among how
/// many threads a loop is shared.
bool hasLongSums(Workspace& work, const Nest& nest,
                 const std::function<int(const ir::Stmt& loop)>& threadsOf);

/// In the code of a thread or a task, makes each loop sum its terms in blocks. The rounding error
/// of adding a block to the total starts the next block, so only that within blocks remains.
///
///     for k in 0:n: s += e      part = 0, total = 0
///                               for done in 0:n:4096:
///                                 for k in done:min(done + 4096, n): part += e
///                                 total, part = total + part, what that sum lost
///                               s += total + part
void sumInBlocks(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

#pragma once

#include <functional>

#include "compiler/ir/local_sums.h"
#include "compiler/variant/workspace.h"

/// A `float32` sum that takes its terms one by one drifts, and at 2^24 equal terms stops growing.
/// These passes keep long sums in locals accurate, unless the kernel is strict. Shadows do the same
/// for outputs.
namespace ndk::middle {

/// True if a loop may add very many terms to a variable on one thread. `threadsOf` says among how
/// many threads a loop is shared.
bool hasLongSums(Workspace& work, const Stage& stage,
                 const std::function<int(const ir::Stmt& loop)>& threadsOf);

bool drifts(const ir::LocalSum& sum);

/// The updates of the `float32` variables that `loop` only adds to.
std::vector<ir::LocalSum> variableSums(const Workspace& work, const ir::Stmt& loop);

}  // namespace ndk::middle

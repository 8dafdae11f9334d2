#pragma once

#include "compiler/ir/cost.h"
#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// About how many instructions a CPU takes for one pass through `block`, leaving out index
/// arithmetic, which vector code shares among its lanes.
int operationsIn(const ir::Block& block);

/// About how many instructions a GPU takes for one iteration of `loop`, leaving out what does not
/// change within it.
int gpuInstructionsPerIteration(const ir::Stmt& loop);

}  // namespace ndk::middle

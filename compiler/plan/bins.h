#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The shared memory for the bins of a GPU block. More copies contend less, but take longer to
/// clear and to add up, and leave room for fewer resident blocks.
constexpr int kMostSharedBinBytes = 32 * 1024;

/// The arrays whose only accesses are contended updates with one operator, and that are so small
/// that each block or task can have its own copy.
std::vector<ir::ArrayId> smallBins(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// True if axis `k` is very short and an array is contiguous along it, unless it can simply be
/// merged with the axis before it: one thread then reads those few elements better than several.
bool isBetterAbsorbed(Workspace& work, const Stage& stage, std::size_t k);

/// True if the last axis is short and fills no whole packets. That wastes threads, which costs more
/// than the division by a constant that merging it with the axis before needs.
bool isBetterMerged(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

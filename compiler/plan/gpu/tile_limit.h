#pragma once

#include "compiler/analysis/traffic.h"

namespace ndk::middle {

/// The most items that one thread of `stage` should take, a power of two. Their code, the values
/// that they hold in registers and their local arrays all count.
int mostItemsPerThread(Workspace& work, const Stage& stage, const Traffic& traffic);

/// The same for iterations of a loop, which share their item's local arrays.
int mostCopiesOfBody(Workspace& work, const Stage& stage, const Traffic& traffic);

/// True if the items of a tile could gain from being interleaved. Each gets its own copy of a loop
/// that can end early, so most of the traffic must lie outside those.
bool isWorthInterleaving(const Stage& stage, const Traffic& traffic);

}  // namespace ndk::middle

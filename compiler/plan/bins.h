#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The arrays whose only accesses are contended updates with one operator, and that are so small
/// that each block or task can have its own copy.
std::vector<ir::ArrayId> smallBins(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include <vector>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The axes of `stage`, sorted by how far apart in memory their neighbouring items lie, farthest
/// first. Heavy accesses and writes count most; axes that tie keep their order.
std::vector<Dimension> axesInMemoryOrder(Workspace& work, const Stage& stage);

/// `stage` as its order should be judged: each axis of extent 1 is gone, and its index is 0.
Stage withoutUnitAxes(Workspace& work, Stage stage);

}  // namespace ndk::middle

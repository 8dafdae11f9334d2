#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Puts the numbering ahead of the body, and sets the grid. If there may be more tiles than a grid
/// can have blocks, each block loops over several.
void makeGrid(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

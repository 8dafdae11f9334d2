#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Puts the numbering of threads ahead of the body, and sets the grid. If there may be more tiles
/// than a grid can have blocks, each block loops over several.
///
///     y(i_packet) = x(i_packet)     for tile in block[0]:(n + 255) / 256:2147483647
///                                     i_packet = tile * 256 + thread
///                                     y(i_packet) = x(i_packet)
void makeGrid(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/stencil/tile_frame.h"

namespace ndk::middle {

/// The cooperative stage in which a block runs a tile. Each thread holds a patch of cells in
/// registers, and gets those around it by shuffles, or through shared memory from other warps.
Stage makeGpuTile(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
                  const TileFrame& frame);

}  // namespace ndk::middle

#pragma once

#include "compiler/stencil/tile_frame.h"

namespace ndk::middle {

/// The stage in which an item runs a tile. It copies the fields into local arrays, which stay in
/// the cache while the nests go over them again and again.
Stage makeCpuTile(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
                  const TileFrame& frame);

}  // namespace ndk::middle

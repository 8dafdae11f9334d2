#pragma once

#include "compiler/product/tile_memory.h"

namespace ndk::middle {

/// The stages that compute `product` on a GPU. In the main one, a block multiplies tiles of the
/// factors, and its threads then go through the totals along the columns, to finish each item.
std::vector<Stage> tileOnGpu(Workspace& work, Product product, const Tiling& tiling);

/// Gives the stages that write out the factors which `tiling` packs.
std::vector<Stage> packFactors(Workspace& work, Product& product, const Tiling& tiling);

/// A cooperative stage with a block for each index of `blocks`, in each item of the batch.
Stage stageOfBlocks(Workspace& work, const Product& product, const Tiling& tiling,
                    const TileMemory& memory, const Dimensions& blocks, const Dimension& thread,
                    ir::Block body);

void describeTiling(Workspace& work, const Product& product, const Tiling& tiling);

}  // namespace ndk::middle

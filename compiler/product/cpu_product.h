#pragma once

#include "compiler/product/product.h"

namespace ndk::middle {

/// True if `tileOnCpu` gains over the general planner, which tiles a product of whole matrices.
bool isWorthReshapingOnCpu(Workspace& work, const Product& product);

/// Turns `product` into a batch of plain ones, a tile each, whose loops have only the iterations
/// that count in that tile. A later stage finishes the items.
std::vector<Stage> tileOnCpu(Workspace& work, Product product);

}  // namespace ndk::middle

#pragma once

#include "compiler/analysis/splitting.h"

/// The two halves of a GPU's `ScanPlanner`.
namespace ndk::middle {

std::optional<Split> chooseGpuScanChunks(Workspace& work, const Stage& stage, std::size_t at);

/// True if the lanes of a warp should share `loop`: it runs along a row of the item's own, or there
/// are too few items for the GPU.
bool isScanWorthSharing(Workspace& work, const Stage& stage, const ir::Stmt& loop);

}  // namespace ndk::middle

#pragma once

#include "compiler/analysis/splitting.h"

namespace ndk::middle {

/// A CPU's `ScanPlanner::chunks`.
std::optional<Split> chooseCpuScanChunks(Workspace& work, const Stage& stage, std::size_t at);

}  // namespace ndk::middle

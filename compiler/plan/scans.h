#pragma once

#include "compiler/analysis/splitting.h"

namespace ndk::middle {

/// Says which scans are worth running in parallel on one target, and how.
struct ScanPlanner {
  /// How to split the top-level scan at `at`, if it is long and the items are few.
  std::optional<Split> (*chunks)(Workspace& work, const Stage& stage, std::size_t at) = nullptr;
  /// Whether several threads should share `loop`. Null if the target cannot do that.
  bool (*shares)(Workspace& work, const Stage& stage, const ir::Stmt& loop) = nullptr;
};

/// What `planner` chooses, if the scan at `at` can be split at all.
std::optional<Split> chooseScanChunks(Workspace& work, const Stage& stage, std::size_t at,
                                      const ScanPlanner& planner);

}  // namespace ndk::middle

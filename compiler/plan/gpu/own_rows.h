#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The element of the item's own row that each iteration of a loop reads or writes.
struct OwnRow {
  ir::Element element;
  bool isLoaded = false;
  bool isStored = false;  ///< By every iteration.
  bool isConditional =
      false;  ///< Some iterations may not touch it, and it may not exist for those.
};

/// A top-level loop whose rows pass through shared memory.
struct StagedLoop {
  std::size_t statement = 0;
  std::vector<OwnRow> rows;
  /// The first tile starts so many iterations early, which aligns the tiles of the first row.
  ir::Expr lead;
};

struct StagedRows {
  int threads = 0;  ///< In a block.
  int width = 0;    ///< The iterations in a tile.
  std::vector<StagedLoop> loops;
};

/// Empty unless the items walk long rows of their own, in loops that no group of threads can share.
/// The stage must have no accumulation that does not contend.
std::optional<StagedRows> chooseStagedRows(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

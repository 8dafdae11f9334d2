#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How early to start the last axis, so that a store's packets are aligned.
struct RowShift {
  ir::Expr items;  ///< Below `width`. It may differ from row to row.
  int width = 1;   ///< The items of a packet.
  ir::SiteId store = ir::SiteId::None;
};

/// Empty if the packets are aligned already, or if a shift is unlikely to pay.
std::optional<RowShift> chooseRowShift(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

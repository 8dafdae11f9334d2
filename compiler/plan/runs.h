#pragma once

#include <optional>
#include <set>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How to combine the updates of neighbouring items whose indices come from data, and may be equal.
struct Runs {
  std::size_t axis = 0;          ///< The one along which that data lies.
  int length = 1;                ///< The neighbours that become one item; a power of two.
  std::set<ir::ArrayId> arrays;  ///< Those whose contended updates are combined.
};

std::optional<Runs> chooseRuns(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// A nest whose axes are all parallel and lie directly in each other, and whose item neither loops
/// nor prints. It points into that nest.
struct FlatNest {
  std::vector<ir::Stmt*> axes;
  std::set<ir::SiteId> contending;  ///< The accumulations at which its items may meet.

  ir::Block& item() const { return axes.back()->body; }

  /// True if no two items touch one element of `array`, and none strays outside it. The indices of
  /// its accesses are left in canonical form.
  bool keepsToOwnElements(Workspace& work, ir::ArrayId array) const;
};

std::optional<FlatNest> asFlatNest(const Workspace& work, const ir::Kernel& kernel, ir::Stmt& nest);

}  // namespace ndk::middle

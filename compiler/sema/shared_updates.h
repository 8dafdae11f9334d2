#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <iterator>
#include <set>

#include "compiler/ir/stmt.h"

namespace ndk::sema {

/// The updates of one array by one operator under one set of axes. Positions in the source name
/// these, because they are the same in every walk of a kernel.
struct UpdateGroup {
  std::uint32_t axes = 0;  ///< `ParallelAxes::position`.
  std::uint32_t array = 0;
  ir::Combine combine = ir::Combine::Add;
  std::uint32_t func = 0;  ///< For `Combine::User`.

  auto operator<=>(const UpdateGroup&) const = default;
};
using UpdateGroups = std::set<UpdateGroup>;

/// Some updates are a plain read and store where the index is the item's own. They race if another
/// update of their group is shared among items. A second walk can make them accumulations.
struct SharedUpdates {
  UpdateGroups shared;        ///< Those in which this walk met an update that items may share.
  UpdateGroups plain;         ///< Those in which it made an update plain.
  UpdateGroups accumulating;  ///< Those in which it must make none plain.

  UpdateGroups mixed() const {
    UpdateGroups both;
    std::ranges::set_intersection(shared, plain, std::inserter(both, both.end()));
    return both;
  }
};

}  // namespace ndk::sema

#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>

#include "compiler/ir/stmt.h"
#include "compiler/support/source.h"

namespace ndk::sema {

/// The updates of one array by one operator under one set of axes. Offsets in the source name
/// these, because they are the same in every walk of a kernel.
struct UpdateGroup {
  std::uint32_t axes = 0;  ///< `ParallelAxes::position`.
  std::uint32_t array = 0;
  ir::Combine combine = ir::Combine::Add;
  std::uint32_t func = 0;  ///< For `Combine::User`.

  auto operator<=>(const UpdateGroup&) const = default;
};

/// Some updates are a plain read and store where the index is the item's own. They race if another
/// update of their group is shared among items. A second walk can make them accumulations.
/// Each is named by the offset of its target.
struct SharedUpdates {
  std::set<UpdateGroup> shared;  ///< The groups with an update that items may share.
  std::map<UpdateGroup, SourceOffsets> plain;
  SourceOffsets accumulating;  ///< The updates that this walk must not make plain.

  SourceOffsets plainInSharedGroups() const {
    SourceOffsets offsets;
    for (const auto& [group, updates] : plain)
      if (shared.contains(group)) offsets.insert(updates.begin(), updates.end());
    return offsets;
  }
};

}  // namespace ndk::sema

#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <set>

#include "compiler/ir/stmt.h"

namespace ndk::sema {

/// Some updates are lowered as a plain read and store where the index is the item's own. That is
/// wrong if another statement lets items share the array's elements under the same operator. Such a
/// statement may come later, so this keeps what one walk of a kernel learns for the next.
class SharedUpdates {
 public:
  /// Positions in the source name things here, because they are the same in every walk.
  struct Key {
    std::uint32_t axes = 0;  ///< Those of the kernel, or of a nest.
    std::uint32_t array = 0;
    ir::Combine combine = ir::Combine::Add;
    std::uint32_t func = 0;  ///< For `Combine::User`.

    auto operator<=>(const Key&) const = default;
  };

  void addShared(const Key& key) { shared_.insert(key); }
  void addPlain(const Key& key) { plain_.insert(key); }
  bool isShared(const Key& key) const { return shared_.contains(key); }

  /// True if an update was made plain before its array was known to be shared.
  bool needsAnotherWalk() const {
    return std::ranges::any_of(plain_, [&](const Key& key) { return isShared(key); });
  }

 private:
  std::set<Key> shared_;
  std::set<Key> plain_;
};

}  // namespace ndk::sema

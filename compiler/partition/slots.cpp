#include "compiler/partition/slots.h"

#include <algorithm>

#include "compiler/variant/host_variables.h"

namespace ndk::middle {

int Slots::acquire(ir::Expr bytes) {
  // The runtime finds memory for a size that changes between launches only as they run.
  if (free_.empty() || usesHostVariable(bytes)) return add(bytes);
  const auto misfit = [&](int slot) {
    return bytes_[slot] == bytes                                               ? 0
           : bytes_[slot].integer().has_value() == bytes.integer().has_value() ? 1
                                                                               : 2;
  };
  const auto best = std::ranges::min_element(free_, {}, misfit);
  const int slot = *best;
  free_.erase(best);
  bytes_[slot] = max(bytes_[slot], bytes);
  return slot;
}

void Slots::release(int slot) {
  // The depth keeps the size of a slot that many buffers share cheap to evaluate.
  constexpr int kDeepestSize = 64;
  if (!usesHostVariable(bytes_[slot]) && bytes_[slot].depth() < kDeepestSize &&
      !dedicated_.contains(slot))
    free_.push_back(slot);
}

int Slots::dedicate(ir::Expr bytes) { return *dedicated_.insert(add(bytes)).first; }

int Slots::add(ir::Expr bytes) {
  bytes_.push_back(bytes);
  return static_cast<int>(bytes_.size()) - 1;
}

}  // namespace ndk::middle

#pragma once

#include <cstddef>
#include <unordered_map>

#include "compiler/ir/stmt.h"

namespace ndk::interp {

/// Keeps in `float64` the sums and products that many updates make in one narrower array, so that
/// their rounding errors do not grow with the number of updates.
class RunningTotals {
 public:
  /// True if such updates of an element of `type` lose less by coming here.
  static bool improves(ir::Combine combine, ir::Type type);

  /// Updates the total of the element at `address`, and stores it there, rounded.
  void accumulate(std::byte* address, ir::Type element, ir::Combine combine, Bits operand,
                  ir::Type operandType);

  /// To be called when anything else writes the element.
  void forget(std::byte* address) {
    if (!totals_.empty()) totals_.erase(address);
  }

 private:
  std::unordered_map<std::byte*, Bits> totals_;
};

}  // namespace ndk::interp

#pragma once

#include <set>
#include <vector>

#include "compiler/ir/expr.h"

namespace ndk::middle {

/// The temporaries of a variant. Buffers whose lives do not overlap take turns in one.
class Slots {
 public:
  /// A slot of at least `bytes`, which nothing else has until it is released.
  int acquire(ir::Expr bytes);
  void release(int slot);
  /// A slot that nothing else ever has.
  int dedicate(ir::Expr bytes);

  const std::vector<ir::Expr>& bytes() const { return bytes_; }

 private:
  int add(ir::Expr bytes);

  std::vector<ir::Expr> bytes_;
  std::set<int> dedicated_;
  std::vector<int> free_;
};

}  // namespace ndk::middle

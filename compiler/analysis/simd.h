#pragma once

#include <vector>

#include "compiler/analysis/reducers.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/function.h"
#include "compiler/variant/remark.h"

namespace ndk::middle {

/// What it takes to run the iterations of a loop side by side, one in each lane of a vector.
struct SimdForm : Uniformity {
  Obstacle obstacle;        ///< Why the loop has no vector form. If so, the rest means nothing.
  unsigned laneBits = 0;    ///< The width of the data that decide how many lanes a register has.
  int narrowestAccess = 0;  ///< In bytes, of those that vary.
  /// The stores that every iteration makes, at an index that needs nothing of the loop but its
  /// induction variable.
  std::vector<const ir::Stmt*> plainStores;
  std::vector<const ir::Stmt*> nonTemporal;  ///< Those of them that are to pass the cache by.
  bool mayRepeat = false;                    ///< Running an iteration twice changes nothing.
  std::vector<Reducer> reducers;
  /// The variables of the failure record that the loop sets, the site first.
  std::vector<ir::Expr> record;
};

SimdForm analyseSimd(const ir::Function& function, const ir::Stmt& loop);

/// The variables that a `Report` reads, in the order of its operands.
std::vector<ir::Expr> failureRecordOf(const ir::Function& function);

}  // namespace ndk::middle

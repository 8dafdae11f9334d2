#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/function.h"
#include "compiler/ir/traverse.h"
#include "compiler/variant/remark.h"

namespace ndk::middle {

/// How the iterations of a loop run side by side, one in each lane of a vector. A construct
/// diverges if the lanes that enter it may not all take the same way through it.
struct SimdPlan {
  struct Reduction {
    ir::Expr variable;
    ir::Operation combine;
  };

  Obstacle obstacle;  ///< Why the loop has no vector form. If so, the rest means nothing.
  unsigned lanes = 0;
  int narrowestAccess = 0;  ///< In bytes, of those that vary.
  /// The stores that every round makes, at an index that needs nothing of the loop but its counter.
  std::vector<const ir::Stmt*> plainStores;
  std::vector<const ir::Stmt*> streamed;  ///< Those of them that are to pass the cache by.
  bool mayRepeat = false;                 ///< Running a round twice changes nothing.
  int size = 0;                           ///< The number of varying nodes, a measure of the code.
  ir::ExprSet varying;                    ///< The nodes that may differ between lanes.
  /// The `Assign`s that must spare the idle lanes, and the `Exit`s that only some lanes may take.
  std::set<const ir::Stmt*> masked;
  std::set<int> divergentScopes;
  std::vector<Reduction> reductions;
  /// The variables of the failure record that the loop sets, the site first.
  std::vector<ir::Expr> record;
  std::set<ir::ArrayId> ownArrays;  ///< Each lane has a copy of these.

  bool varies(ir::Expr expr) const { return varying.contains(expr); }
};

/// True of a `For` whose schedule asks for vectors.
bool wantsVectors(const ir::Stmt& stmt);

SimdPlan planSimd(const ir::Function& function, const ir::Stmt& loop, unsigned vectorBits);

/// The variables that a `Report` reads, in the order of its operands.
std::vector<ir::Expr> failureRecordOf(const ir::Function& function);

}  // namespace ndk::middle

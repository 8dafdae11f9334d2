#pragma once

#include <optional>
#include <set>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/function.h"
#include "compiler/ir/traverse.h"

namespace ndk::codegen {

/// How the iterations of a loop run side by side, one in each lane of a vector. A construct
/// diverges if the lanes that enter it may not all take the same way through it.
struct SimdPlan {
  struct Reduction {
    ir::Expr variable;
    ir::Operation combine;
  };

  unsigned lanes = 0;
  int size = 0;         ///< The number of varying nodes, a measure of the code.
  ir::ExprSet varying;  ///< The nodes that may differ between lanes.
  /// The `Assign`s that must spare the idle lanes, and the `Exit`s that only some lanes may take.
  std::set<const ir::Stmt*> masked;
  std::set<int> divergentScopes;
  std::vector<Reduction> reductions;
  /// The variables of the failure record that the loop sets, the site first.
  std::vector<ir::Expr> record;
  std::set<ir::ArrayId> ownArrays;  ///< Each lane has a copy of these.

  bool varies(ir::Expr expr) const { return varying.contains(expr); }
};

/// Nothing, unless `loop` is a `For` across items, and all that it does has a vector form.
std::optional<SimdPlan> planSimd(const ir::Function& function, const ir::Stmt& loop,
                                 unsigned vectorBits);

}  // namespace ndk::codegen

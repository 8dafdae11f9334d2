#pragma once

#include <set>

#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// How the instances of some code, such as the items along an axis, are taken to run.
enum class Execution : std::uint8_t {
  /// Each may have its own copy of any construct that they could go through differently. So all
  /// that such a construct declares or assigns varies, and a `Scope` or a `Loop` always counts as
  /// one.
  Separate,
  /// In the lanes of a vector, under masks. A value that the active lanes agree on is uniform.
  Lockstep,
};

/// What may differ between the instances. A construct diverges if the instances that enter it may
/// not all take the same way through it. It errs towards varying.
struct Uniformity {
  ir::ExprSet varying;  ///< Variables, and the nodes that the code builds on them.
  /// The `Assign`s that must spare idle instances, and the `Exit`s that only some may take.
  std::set<const ir::Stmt*> masked;
  std::set<int> divergentScopes;
  std::set<ir::ArrayId> ownArrays;  ///< Each instance has a copy of these.
  bool exitsBlock = false;          ///< Some `Exit` goes to a scope around the code.

  bool varies(ir::Expr expr) const { return varying.contains(expr); }
};

/// `seeds` are the variables that are known to vary.
Uniformity analyseUniformity(const ir::Block& block, ir::ExprSet seeds, Execution execution);

/// `seeds`, and the variables of `block` that vary with them under `Execution::Separate`.
ir::ExprSet dependents(const ir::Block& block, ir::ExprSet seeds);

}  // namespace ndk::middle

#pragma once

#include <vector>

#include "compiler/analysis/safety/host.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

using Steps = std::vector<rt::Step>;

/// The variables that the host keeps while it runs a program, and the steps that set them.
class HostState {
 public:
  HostState(Workspace& work, VariableRanges& ranges)
      : work_(work), ranges_(ranges), host_(work.request.kernel) {}

  /// What stands for each of them in a size, or in a part.
  const ir::ExprMap& values() const { return values_; }
  /// A size expression with the value that `expr` would have on the device.
  ir::Expr sizeOf(ir::Expr expr) { return host_.asInKernel(substitute(expr, values_)); }

  /// A `Repeat` with no body yet.
  rt::Step repeat(ir::Expr count);
  /// The same for a `For`. Any steps that must go before it are added to `out`.
  rt::Step repeatFor(const ir::Stmt& loop, Steps& out);

  /// Gives `variable` the value of `expr`.
  rt::Step set(ir::Expr variable, ir::Expr expr);
  /// The number of `variable`, for a step that sets it.
  int numberOf(ir::Expr variable);

  /// A size with the value of `bound`, which uses no variable, and that the host and the device
  /// both compute alike. It is the same expression unless that could overflow.
  ir::Expr exactly(ir::Expr bound, Steps& out);

 private:
  ir::Expr keep(ir::Expr size, Steps& out);

  Workspace& work_;
  VariableRanges& ranges_;
  safety::Host host_;
  ir::ExprMap values_;
  std::unordered_map<ir::Expr, int> numbers_;
  int next_ = kMaxRank;  ///< The serial axes of a part take those below.
};

}  // namespace ndk::middle

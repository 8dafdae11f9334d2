#pragma once

#include "compiler/derivative/liveness.h"
#include "compiler/derivative/zeros.h"

namespace ndk::derivative {

/// Where code adds to the adjoint of a variable that it only reads: to a variable, or from a nest
/// to an array with no dims.
struct Sink {
  ir::Expr variable;
  ir::ArrayId cell = ir::ArrayId::None;
};
using Sinks = std::map<ir::Expr, Sink, ById>;

/// Transposes the linear statements of one block, from its last to its first. An array or a mutable
/// variable becomes its own adjoint.
class Adjoints {
 public:
  Adjoints(Draft& draft, const Zeros& zeros) : draft_(draft), zeros_(zeros) {}

  void transpose(const ir::Stmt& linear);
  /// These two go around the adjoint of a branch or a loop.
  Sinks open(const ir::Stmt& compound);
  void close(const Sinks& sinks, ir::Block adjoint);
  /// Gives the code. What is left for outer variables goes to `sinks`.
  ir::Block finish(const Sinks& sinks);

 private:
  ir::Expr take(ir::Expr variable);
  ir::Expr named(ir::Expr adjoint, const std::string& name);
  void add(ir::Expr variable, ir::Expr adjoint);
  /// Hands `adjoint`, that of `value`, on to the linear variables in it.
  void distribute(ir::Expr value, ir::Expr adjoint, bool isMasked);
  ir::Expr guarded(ir::Expr product, ir::Expr adjoint) const;
  void transposeAssignment(const ir::Stmt& stmt);
  void transposeWrite(const ir::Stmt& stmt);

  Draft& draft_;
  const Zeros& zeros_;
  ir::Block code_;
  ir::Block declarations_;
  std::map<ir::Expr, ir::Expr, ById> pending_;  ///< Sums that no statement has yet.
};

}  // namespace ndk::derivative

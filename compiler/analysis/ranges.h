#pragma once

#include <unordered_map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Numeric bounds on integer expressions, for choosing the width of index arithmetic. Sizes are
/// bounded by guards; conditions are ignored.
class Ranges {
 public:
  explicit Ranges(Workspace& work) : work_(work), known_(work.bounds) {}

  Interval of(ir::Expr expr);
  /// The bounds of the exact result of the outermost operation, before it wraps.
  Interval unwrapped(ir::Expr expr);

  /// True if the host, which does not wrap `int64`, gets the same value for `expr` without
  /// looking at a scalar.
  bool isExactOnHost(ir::Expr expr);

  void learn(const Dimension& dimension);
  /// Bounds what `stmt` itself declares. Statements must be shown in order.
  void learn(const ir::Stmt& stmt);

 private:
  Interval ofQuotient(ir::Expr expr);

  Workspace& work_;
  std::unordered_map<ir::Expr, Interval> known_;
  std::unordered_map<ir::Expr, bool> exact_;
};

}  // namespace ndk::middle

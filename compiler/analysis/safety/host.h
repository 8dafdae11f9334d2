#pragma once

#include "compiler/analysis/safety/polynomial.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/traverse.h"

namespace ndk::safety {

/// No size, element count or axis trip count of a call exceeds this.
constexpr Wide kMaxSize = powerOfTwo(62) - 1;

struct Range {
  Wide least = 0;
  Wide greatest = 0;
};

/// Every value that an integer or `bool` expression can have, going by its kind and type alone.
Range rangeOfKind(ir::Expr expr);
/// The value of an integer or `bool` constant, by its type.
Wide valueOfConstant(ir::Expr constant);

/// Builds size expressions. The host computes `int64` exactly where a kernel wraps, so these must
/// reach `ir::SizeBuilder` as they are. Null means that the host cannot evaluate something, and
/// gives null wherever it is used.
class Host {
 public:
  explicit Host(const ir::Kernel& kernel);

  ir::Context& context() const { return context_; }
  /// True of the parts of shapes and axis bounds: a call in which one overflows is refused.
  bool neverOverflows(ir::Expr expr) const { return signature_.contains(expr); }

  /// Has the value that `expr` has in a kernel.
  ir::Expr asInKernel(ir::Expr expr);
  /// Likewise, given size expressions for its variables.
  ir::Expr asInKernel(ir::Expr expr, const ir::ExprMap& variables);
  ir::Expr exact(const Polynomial& value);
  ir::Expr isNonNegative(const Polynomial& value);
  ir::Expr constant(Wide value);
  /// An exact `Add`, `Sub` or `Mul`, or any other operation.
  ir::Expr apply(ir::Op op, ir::Expr a, ir::Expr b);

 private:
  struct Translation {
    ir::Expr expr;
    Range range;
  };

  Translation translate(ir::Expr expr);
  ir::Expr atom(ir::Expr expr);

  ir::Context& context_;
  ir::ExprSet signature_;
  std::unordered_map<ir::Expr, Translation> translations_;
};

/// Of two conditions that are enough for something, where null means that none is known.
ir::Expr both(ir::Expr a, ir::Expr b);
ir::Expr either(ir::Expr a, ir::Expr b);
inline bool isTrue(ir::Expr condition) { return condition && condition.is(1); }

}  // namespace ndk::safety

#pragma once

#include <unordered_map>

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// The 64-bit integer `value`, by way of a float's bits. That costs nothing, but no algebra sees
/// into it, and the host wraps it as a kernel does or else takes it for no size.
Expr opaque(Expr value);
bool isOpaque(Expr expr);

/// True if the host can evaluate `expr`: it is launch-invariant and made of integer and `bool`
/// operations that `rt::SizeOp` has.
bool isSizeExpr(Expr expr);

/// Translates such expressions for the runtime. Arithmetic on `int64` becomes exact; narrower and
/// unsigned types keep wrapping.
class SizeBuilder {
 public:
  explicit SizeBuilder(rt::Sizes& sizes) : sizes_(sizes) {}
  rt::SizeId add(Expr expr);

 private:
  rt::SizeId translate(Expr expr);
  rt::SizeId push(rt::SizeNode node);

  rt::Sizes& sizes_;
  std::unordered_map<Expr, rt::SizeId> ids_;
};

}  // namespace ndk::ir

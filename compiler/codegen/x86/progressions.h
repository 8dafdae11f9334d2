#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/codegen/common/expressions.h"
#include "compiler/plan/cpu/simd_loop.h"

namespace ndk::codegen {

/// Integers that are `first + stride * lane`, wrapping, if the scalar `condition` is null or true.
struct Progression {
  Value* first = nullptr;
  std::int64_t stride = 0;
  Value* condition = nullptr;
};

/// Finds the offsets whose lanes are evenly spaced, always or away from the edges of an array.
class Progressions {
 public:
  using Result = std::optional<Progression>;

  Progressions(Builder& b, Expressions& values, const middle::SimdLoop& simd)
      : b_(b), values_(values), simd_(simd) {}

  /// Emits the scalar code that the result needs.
  Result operator()(ir::Expr expr);
  void declare(ir::Expr variable, const Result& value) { variables_[variable] = value; }

 private:
  Result find(ir::Expr expr);
  Result derive(ir::Expr expr);
  Result sum(ir::Expr expr);
  Result product(ir::Expr expr);
  Result conversion(ir::Expr expr);
  Result selection(ir::Expr expr);
  Result clamp(ir::Expr expr);
  Result division(ir::Expr expr);
  Value* both(Value* x, Value* y);
  /// `x`, guarded by every lane being from `least` to `most`, as signed numbers. Either may be
  /// null.
  Progression within(Progression x, Value* least, Value* most);

  Builder& b_;
  Expressions& values_;
  const middle::SimdLoop& simd_;
  std::unordered_map<ir::Expr, Result> variables_;
  std::unordered_map<ir::Expr, Result> found_;
};

}  // namespace ndk::codegen

#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "compiler/sema/symbols.h"

namespace ndk::sema {

using Indices = std::span<const Expr>;

/// An array that is not computed yet: its user decides where each element is wanted, so a whole
/// expression becomes one nest. Its scalar parts have been evaluated, but its arrays are read when
/// `at` is called, which must be within the same statement. A scalar has rank 0.
struct ArrayValue {
  std::vector<Expr> shape;
  /// For each dim, a size that is fixed for the call and has room for it; null if there is none.
  std::vector<Expr> room;
  /// Emits the code of one element, whose indices are in range. It is empty if the array is
  /// unknown, as a null `Value` is.
  std::function<Value(Indices)> at;
  View view;              ///< Set if the elements lie in memory.
  bool isFresh = false;   ///< `view` is a local that nothing else names.
  bool isCostly = false;  ///< An element takes a loop or a call, so it should be computed once.

  explicit operator bool() const { return static_cast<bool>(at); }
  std::size_t rank() const { return shape.size(); }
};

inline bool isKnown(std::span<const Expr> shape) { return std::ranges::count(shape, Expr()) == 0; }

/// `value` must be immutable.
inline ArrayValue scalarValue(Value value) {
  return value ? ArrayValue{.at = [value](Indices) { return value; }} : ArrayValue{};
}

}  // namespace ndk::sema

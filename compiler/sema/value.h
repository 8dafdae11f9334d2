#pragma once

#include <optional>

#include "compiler/ir/expr.h"
#include "compiler/support/source.h"

namespace ndk::sema {

using ir::Expr;
using ir::Type;

/// Empty for a generic that is not yet bound, and after an error.
using MaybeType = std::optional<Type>;

/// What an expression gives. A null value is unknown, because of an error or because it depends on
/// the instance: whatever uses it is unknown too, and reports nothing.
struct Value {
  Expr expr;
  /// Made of float literals and integers alone. It is held in 64 bits, until it meets a float.
  bool isWeak = false;
  /// Set if a weak value holds a power of integers, which may have more digits than `expr` can: the
  /// true value modulo 2^64, as a `uint64`. It is right where the `bool` `isWhole` holds.
  Expr exact;
  Expr isWhole;
  /// If not empty: a division of integer literals that made this value, and dropped a remainder.
  SourceRange truncation;

  explicit operator bool() const { return static_cast<bool>(expr); }
  Type type() const { return expr.type(); }
  /// This value with `map` applied to each of its expressions.
  template <class Map>
  Value mapped(const Map& map) const {
    return {map(expr), isWeak, exact ? map(exact) : exact, exact ? map(isWhole) : isWhole,
            truncation};
  }
};

}  // namespace ndk::sema

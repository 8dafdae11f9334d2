#pragma once

#include <array>

#include "compiler/sema/value.h"

/// Random numbers, as pure functions. What they give for any arguments must never change.
namespace ndk::sema {

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011). Every word is a `uint32`.
std::array<Expr, 4> philox(std::array<Expr, 4> counter, std::array<Expr, 2> key);

/// Which number is wanted: `seed` and `a` are `uint64`, and the others `uint32`.
struct Draw {
  Expr seed;
  Expr a;
  Expr b;
  Expr c;
};

/// `type` is `float32` or `float64`.
Expr uniform(const Draw& draw, Type type);
Expr normal(const Draw& draw, Type type);
/// `high` is an `int64`, as is the result.
Expr randomBelow(const Draw& draw, Expr high);

}  // namespace ndk::sema

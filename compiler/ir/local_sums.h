#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/kernel.h"

/// Float sums and products that a loop makes in a variable or a local array.
namespace ndk::ir {

struct LocalSum {
  const Stmt* update = nullptr;  ///< An `Assign`, or a `Store` to a local array.
  Expr old;                      ///< The variable, or the result of the element's `Load`.
  Combine combine = Combine::Add;
};

/// Writes a sum, product or extremum that takes several statements as one. It leaves dead code.
///
///     a = s; b = a + e; s = b          s = s + e
void gatherLocalSums(Block& body);

/// The updates in `loop` of the outer locals that it does nothing else with, but read on its way
/// out.
std::vector<LocalSum> localSumsIn(const Stmt& loop, const std::vector<Array>& arrays);

/// Gives the type in which to carry a sum that `loop` makes, or nothing to leave it as it is.
using SumWidening = std::function<std::optional<Type>(const Stmt& loop, const LocalSum& sum)>;

/// Gives the chosen locals a wider type. Their sums no longer round to the declared type, but every
/// other write and every read does.
///
///     float16 s = 0                        float32 s = 0
///     for k: s = float16(float32(s) + e)   for k: s = s + e
///     y = s                                y = float16(s)
void widenLocalSums(Context& context, std::vector<Array>& arrays, Block& body,
                    const SumWidening& widening);

}  // namespace ndk::ir

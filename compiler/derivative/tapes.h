#pragma once

#include <optional>
#include <span>

#include "compiler/derivative/elements.h"

/// A *tape* is a local array in which the forward sweep stores a value for each iteration.
namespace ndk::derivative {

/// The loops around some code, outermost first.
using Loops = std::vector<const ir::Stmt*>;

/// A size that the iterations of `loop` never exceed, or null if data decides.
ir::Expr mostTripsOf(const ir::Stmt& loop, const Loops& around);
/// The number of the present iteration of `loop`, from 0.
ir::Expr iterationOf(const ir::Stmt& loop);

/// A guess at the elements in `shape`, for comparing it with others.
double likelySizeOf(std::span<const ir::Expr> shape);

/// Likewise for tapes of all that `stmt` loads from `array`, if there can be such.
std::optional<double> likelySizeOfTapes(const ir::Stmt& stmt, ir::ArrayId array,
                                        const Loops& around);

/// Has `forward`, the primal part of `stmt`, record those loads, and `stmt` take them from there
/// and leave `array` alone. The tapes are allocated in `before`.
void recordLoads(Draft& draft, ir::ArrayId array, const Loops& around, ir::Stmt& stmt,
                 ir::Stmt& forward, ir::Block& before);

}  // namespace ndk::derivative

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The guess at how many iterations a loop makes if nothing tells.
constexpr int kUnknownTrips = 32;

/// About how many iterations `loop` makes, as a launch-invariant expression.
ir::Expr typicalTrips(Workspace& work, const std::vector<Dimension>& axes, const ir::Stmt& loop,
                      int guess = kUnknownTrips);

/// True if `stmt` loads a row of a flat array as `loop` runs, from a place that is not fixed.
bool walksFromOwnPlace(const ir::Stmt& loop, const ir::Stmt& stmt);

/// About how many innermost iterations `block` runs for one item.
ir::Expr typicalWork(Workspace& work, const std::vector<Dimension>& axes, const ir::Block& block,
                     int guess = kUnknownTrips);

/// How many values `begin:end:step` has, in wrapping arithmetic too. Unless the step is 1, a count
/// beyond `int64`, which only a loop with a `break` can have, becomes the greatest `int64`.
ir::Expr countOf(ir::Expr begin, ir::Expr end, ir::Expr step);

}  // namespace ndk::middle

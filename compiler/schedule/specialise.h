#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// The kernel as the scheduler sees it.
struct Program {
  /// The serial axes that are not in `Workspace::steps` have become loops, and every axis and loop
  /// counts up by 1.
  Nest nest;
  /// As `safety::Facts::overwritten`, but never null.
  std::vector<ir::Expr> overwritten;
};

/// Fixes what is worth fixing of the call: small sizes become constants, and strides become
/// products of sizes where they are. A call with little work fixes nothing.
Program specialise(Workspace& work);

/// The guess at how many rounds a loop makes if nothing tells.
constexpr int kUnknownTrips = 32;

/// About how many times `loop` goes round, as a launch-invariant expression.
ir::Expr typicalTrips(Workspace& work, const std::vector<Dimension>& axes, const ir::Stmt& loop,
                      int guess = kUnknownTrips);
/// About how many innermost iterations `block` runs for one item.
ir::Expr typicalWork(Workspace& work, const std::vector<Dimension>& axes, const ir::Block& block,
                     int guess = kUnknownTrips);

}  // namespace ndk::schedule

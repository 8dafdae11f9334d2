#pragma once

#include "compiler/analysis/scans/recurrences.h"

/// Whether a loop that carries values may run as a scan.
namespace ndk::middle {

/// The recurrences of `loop`, if they are all that ties its iterations together and the language
/// lets them be regrouped. `inductions` name an iteration: the loop's own variable, or those of the
/// loops that it stands for.
std::optional<Levels> examineScan(Workspace& work, const ir::Stmt& loop,
                                  const std::vector<ir::Expr>& inductions);

/// What keeps the iterations of `loop` in order. Where its carried values have the forms of scans,
/// this names something else, if it can.
Obstacle obstacleToScan(Workspace& work, const ir::Stmt& loop);

/// An integer or a test that a statement works out from floats that may round in several ways.
struct Decision {
  const ir::Stmt* stmt = nullptr;
  ir::Expr value;
};

/// Those on which an integer recurrence of `loop` depends. A scan runs an iteration several times,
/// and each run must decide alike. Empty if one is made in an inner loop.
std::optional<std::vector<Decision>> decisionsOf(const ir::Stmt& loop, const Levels& levels);

/// True if a scan must run the iterations again once their summaries are known, for their effects
/// or for checks that need the carried values.
bool needsFinalRun(const ir::Stmt& loop);

}  // namespace ndk::middle

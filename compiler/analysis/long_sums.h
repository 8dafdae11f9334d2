#pragma once

#include "compiler/analysis/term_counts.h"
#include "compiler/ir/local_sums.h"
#include "compiler/variant/workspace.h"

/// Finds the sums whose rounding errors can build up.
namespace ndk::middle {

/// True of a `float32` or `complex64` sum.
bool drifts(const ir::LocalSum& sum);

/// The updates of the `float32` variables that `loop` only adds to.
std::vector<ir::LocalSum> variableSums(const Workspace& work, const ir::Stmt& loop);

/// True if `update`, an `Accumulate`, is part of a sum, or of a half product, that need not round
/// at each step.
bool mayDeferRounding(const Workspace& work, const ir::Stmt& update);

/// A bound on how many such updates in a row one element of `array` gets, or null if only data can
/// tell. Those that contend are left out unless `countsAtomics`.
ir::Expr mostRoundings(Workspace& work, const std::vector<Stage*>& stages, ir::ArrayId array,
                       bool countsAtomics);

/// Likewise, of the totals of one item that run on through a loop that `isChosen`.
ir::Expr mostRoundingsThrough(Workspace& work, const Stage& stage, ir::ArrayId array,
                              const LoopTest& isChosen);

}  // namespace ndk::middle

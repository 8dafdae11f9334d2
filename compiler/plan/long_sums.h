#pragma once

#include <functional>

#include "compiler/analysis/term_counts.h"
#include "compiler/ir/local_sums.h"
#include "compiler/variant/workspace.h"

/// A `float32` sum that takes its terms one by one drifts, and at 2^24 equal terms stops growing.
/// These choose the sums that need a remedy, and which: a wider type, blocks or dithered atomics.
namespace ndk::middle {

/// A dithered atomic ignores a loss below this share of its term, since all such losses add up to
/// no more than that share of the sum.
constexpr double kTolerableLoss = 0x1p-13;

/// A `float32` sum of up to so many terms, added one by one, stays accurate.
int mostShortTerms(const Workspace& work);
/// The condition that `terms` are no more. It is false if that is null.
ir::Expr isShortSum(Workspace& work, ir::Expr terms);

/// False of a wide type, and of an array of `atomicCAS`, which compares bits and would never find
/// in a shadow what a rounded load gave.
bool mayHaveShadow(const Workspace& work, const std::vector<Stage*>& stages, ir::ArrayId array);

/// True if `loop` may add very many terms to an element of a `float32` local array by `sum`.
bool isLongArraySum(Workspace& work, TermCounts& counts, const ir::Stmt& loop,
                    const ir::LocalSum& sum);

/// The type for a private copy of `array` that takes the updates of `share` items.
ir::Type typeOfCopy(Workspace& work, const Stage& stage, ir::ArrayId array, ir::Combine combine,
                    ir::Expr share);

/// How the sums in an output stay accurate.
struct OutputPrecision {
  ir::Type type;         ///< To keep it in during the call. If not its own, it needs a shadow.
  bool dithers = false;  ///< Its atomics must make up for their rounding.
};

OutputPrecision choosePrecision(Workspace& work, const std::vector<Stage*>& stages,
                                ir::ArrayId array);

/// The type in which to keep `array`, for the sake of its totals that run on through a loop that
/// `isChosen`.
ir::Type typeThrough(Workspace& work, Stage& stage, ir::ArrayId array, const LoopTest& isChosen);

/// True if a loop may add very many terms to a variable on one thread. `threadsOf` says among how
/// many threads a loop is shared.
bool hasLongSums(Workspace& work, const Stage& stage,
                 const std::function<int(const ir::Stmt& loop)>& threadsOf);

/// How a loop is to take its terms in blocks.
struct SumBlocks {
  std::vector<ir::Expr> sums;  ///< The variables whose sums may be too long to leave as they are.
  int iterations = 0;          ///< In a block.
  int unroll = 0;              ///< For the loop within a block, if it is a `For`.
};

SumBlocks chooseSumBlocks(Workspace& work, const ir::Stmt& loop);

/// True if `loop`, a `For` of `span` iterations, should get a copy with no blocks for short runs.
bool isMostlyShort(const ir::Stmt& loop, ir::Expr span);

}  // namespace ndk::middle

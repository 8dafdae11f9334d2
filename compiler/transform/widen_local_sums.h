#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Carries a `float32` local array in `float64` if a loop may add very many terms to one of its
/// elements, unless the kernel is strict. Every other write, and every read, still rounds.
///
///     for j in 0:m          for j in 0:m
///       s(k) = s(k) + e       s(k) = s(k) + float64(e)
///     y(i) = s(0)           y(i) = float32(s(0))
void widenLongLocalArrays(Workspace& work, Stage& stage);

using SumTest = std::function<bool(const ir::Stmt& loop, const ir::Stmt& update)>;

/// Likewise for each variable and local among `arrays` whose long sum runs on through a loop that
/// `isChosen`.
void widenSumsThrough(Workspace& work, std::vector<ir::Array>& arrays, Stage& stage,
                      const SumTest& isChosen);

}  // namespace ndk::middle

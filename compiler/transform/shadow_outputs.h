#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the stages work on a wider copy, a shadow, of each output that would lose too much by
/// rounding at every update: a half output that is updated more than once, and a `float32` one
/// whose sums may be long. A shadow starts as a copy of its output, or by a `Fill` with the initial
/// value, and then the output is marked as overwritten. An output whose long sums are left to
/// dithered atomics is added to `Workspace::longAtomicSums` instead.
///
///     stage main [i in n]                   temporary float32[m] y.1
///       accumulate add y(k), e @contends    stage fill [i0 in m]
///                                             y.1(i0) = 0.0f
///                                           stage main [i in n]
///                                             accumulate add y.1(k), e @contends
///                                           stage round_shadow [i0 in m]
///                                             y(i0) = float16(y.1(i0))
void shadowOutputs(Workspace& work, ir::Program& program);

/// Likewise carries in `float32` each half local array that the items of a nest add to, and in
/// `float64` one whose sums may grow long in a loop around nests.
void shadowLocals(Workspace& work, Stage& stage);

/// Moves each use of `array` to the wider `shadow`. What is read is rounded to the type of `array`.
void redirect(Workspace& work, ir::Block& body, ir::ArrayId array, ir::ArrayId shadow);

}  // namespace ndk::middle

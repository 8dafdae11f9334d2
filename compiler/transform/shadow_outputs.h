#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the stages work on a wider copy, a shadow, of each output that would lose too much by
/// rounding at every update: a half output that is updated more than once, and a `float32` one
/// whose sums may be long. Adds stages that make the shadows and write them back. An output
/// whose shadow takes its initial value is marked as overwritten. One whose long sums are left to
/// dithered atomics is added to `Workspace::longAtomicSums`.
void shadowOutputs(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

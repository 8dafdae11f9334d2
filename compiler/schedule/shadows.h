#pragma once

#include "compiler/schedule/specialise.h"

namespace ndk::schedule {

struct Shadows {
  std::vector<Nest> before;
  std::vector<Nest> after;
};

/// Makes `nests` work on a wider copy, a shadow, of each output that would lose too much by
/// rounding at every update: a half output that is updated more than once, and a `float32` one
/// whose sums may be long. Gives the nests that make the shadows and write them back. An output
/// whose shadow takes its initial value is marked as overwritten. One whose long sums are left to
/// dithered atomics is added to `Workspace::longAtomicSums`.
Shadows shadowOutputs(Workspace& work, Program& program, std::vector<Nest>& nests);

}  // namespace ndk::schedule

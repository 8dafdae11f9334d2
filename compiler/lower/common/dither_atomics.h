#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Keeps the `float32` atomics into `Launch::longAtomicSums` from stalling or drifting, with no
/// further memory. Where rounding loses much of a term, the thread adds a whole unit in the last
/// place, with the probability that makes up for the loss on average. What remains is noise of up
/// to about 3e-4 of the sum. It leaves alone an atomic whose result is used.
///
///     atomic add y(k), e    float32 old = atomic add y(k), e
///                           float32 lost = e - ((old + e) - old)
///                           if abs(e) * tolerance < abs(lost) && random * ulp < abs(lost)
///                             atomic add y(k), copysign(ulp, lost)
void ditherAtomics(Workspace& work, Launch& launch);

}  // namespace ndk::middle

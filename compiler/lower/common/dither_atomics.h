#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Keeps long sums that are made by `float32` atomics  from stalling or drifting, with
/// no further memory. Where rounding loses much of a term, the thread adds a whole unit in the last
/// place, with the probability that makes up for the loss on average. What remains is noise of
/// up to about 3e-4 of the sum.
///
///     atomic add y(k), e      old = atomic add y(k), e
///                             lost = e - ((old + e) - old)
///                             if (lost is much of e && random() * ulp < |lost|)
///                               atomic add y(k), copysign(ulp, lost)
void ditherAtomics(Workspace& work, Launch& launch);

}  // namespace ndk::middle

#pragma once

#include <set>

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Keeps long sums that are made by `float32` atomics in `arrays` from stalling or drifting, with
/// no further memory. Where rounding loses much of a term, the thread adds a whole unit in the last
/// place, with the probability that makes up for the loss on average. What remains is noise of
/// up to about 3e-4 of the sum. `worker` is an `int64` that differs from thread to thread.
///
///     atomic add y(k), e      old = atomic add y(k), e
///                             lost = e - ((old + e) - old)
///                             if (lost is much of e && random() * ulp < |lost|)
///                               atomic add y(k), copysign(ulp, lost)
void ditherAtomics(Workspace& work, const std::set<ir::ArrayId>& arrays, ir::Expr worker,
                   ir::Block& body);

}  // namespace ndk::schedule

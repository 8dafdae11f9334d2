#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out what threads do together, so that no `CooperativeCopy`, `GroupReduce` or `GroupScan`
/// is left. Needs the code of a thread, in which every thread of the block reaches those.
///
///     total = group_reduce add s     s.1 = s + shuffle s, lane ^ 1 ... s.5
///                                    sums(0, thread) = s.5
///                                    barrier
///                                    total = sums(0, lane) + sums(0, lane + 32) ...
void lowerCollectives(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

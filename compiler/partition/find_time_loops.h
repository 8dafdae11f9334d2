#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Makes one part of each loop that is a stencil, if taking several of its steps in a pass over
/// memory pays. A local whose values last for only a step is then allocated inside it. A buffer
/// stands in for an output that is not row-major and aligned.
///
///     part { allocate v }               time_loop {
///     for t                               for t
///       part { nest i: v(i) = f(u) }        allocate v; nest i: v(i) = f(u)
///       part { nest i: swap }               nest i: swap }
void findTimeLoops(Workspace& work, Partition& partition);

}  // namespace ndk::middle

#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Writes a local in the place of the array that it is only ever copied to, such as the output of a
/// called kernel. The local's zeros stay, as a fill, only if they can be seen.
///
///     allocate t
///     for i in 0:n: t(i) = e         for i in 0:n: y(i) = e
///     for i in 0:n: y(i) = t(i)
void forwardResults(Workspace& work, Partition& partition);

}  // namespace ndk::middle

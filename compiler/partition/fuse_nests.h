#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Makes one part of neighbouring nests that have as many items along each axis, if an item of the
/// second needs only what the same item of the first did. Scalar code between them goes first.
///
///     part { nest i: t(i) = x(i) * 2 }     part { s() = 0 }
///     part { s() = 0 }                     part { nest i: t(i) = x(i) * 2
///     part { nest k: s() += t(k) }                        s() += t(i) }
void fuseNests(Workspace& work, Partition& partition);

}  // namespace ndk::middle

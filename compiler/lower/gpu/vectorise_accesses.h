#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Joins a thread's loads, and stores, of neighbouring elements into aligned accesses of up to 16
/// bytes. None moves past an access that it may alias, a barrier or an exit. Loads that a boundary
/// mode may redirect are joined on a branch for threads away from the edge.
///
///     x.1 = x(k * 4) ... x.4 = x(k * 4 + 3)     x.1, x.2, x.3, x.4 = x(k * 4)
///     y(k * 4) = x.1 ... y(k * 4 + 3) = x.4     y(k * 4) = x.1, x.2, x.3, x.4
void vectoriseAccesses(Workspace& work, Stage& stage);

}  // namespace ndk::middle

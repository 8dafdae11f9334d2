#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Moves to the host the integer variables that it can compute, so that they need no launch and can
/// set the bounds of nests. A value that is computed only from those and from the call's scalars is
/// put in the place of its uses. What else the host's loops and branches need is stored by the
/// device and loaded by the host, which then waits.
///
///     part { var k = 1; a = x(0) }     var k = 1
///     if a < 0                         part { a = x(0); test() = int64(a < 0) }
///                                      test.1 = test()
///                                      if bool(test.1)
void keepOnHost(Workspace& work, Partition& partition);

}  // namespace ndk::middle

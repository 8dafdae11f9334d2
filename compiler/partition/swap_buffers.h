#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Within the host's loops, turns a nest that exchanges two whole arrays into a `Swap` of their
/// addresses. A buffer stands in for an output, whose layout is the caller's, and is copied to it
/// at the end.
///
///     for t                                  for t
///       part { nest i: a = u(i); b = v(i)      swap u.1, v
///                      u(i) = b; v(i) = a }  part { nest i: u(i) = u.1(i) }
void swapBuffers(Workspace& work, Partition& partition);

/// Has a new buffer take the place of `output` in all the code, and copies it there at the end.
void standIn(Workspace& work, Partition& partition, ir::ArrayId output);

}  // namespace ndk::middle

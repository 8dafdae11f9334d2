#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Gives a working buffer to each local array and each variable that several parts use. A local's
/// `Allocate` moves to the host, where it says when the buffer's life starts.
///
///     part { allocate t; a = x(0) }     allocate t
///     part { nest i: t(i) = a }         part { a = x(0); a.1() = a }
///                                       part { a.2 = a.1(); nest i: t(i) = a.2 }
void makeBuffers(Workspace& work, Partition& partition);

}  // namespace ndk::middle

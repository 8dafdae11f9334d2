#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Drops a local array that one nest fills, and computes its elements where later nests read them,
/// if that is cheap and moves fewer bytes. Each copy of the code gives an element the same bits.
///
///     part { nest i: t(i) = x(i) - x(i - 1) }
///     part { nest i: y(i) = t(i + 1) - t(i) }      y(i) = x(i + 1) - x(i) - (x(i) - x(i - 1))
void inlineProducers(Workspace& work, Partition& partition);

}  // namespace ndk::middle

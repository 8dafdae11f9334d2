#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Replaces a local array by a variable of the item, where only one nest uses it and each item
/// keeps to one element of its own.
///
///     part { allocate t }
///     part { nest i: t(i) = e          part { nest i: var t = 0; t = e
///                    y(i) = t(i) }                    y(i) = t }
void contractLocals(Workspace& work, Partition& partition);

}  // namespace ndk::middle

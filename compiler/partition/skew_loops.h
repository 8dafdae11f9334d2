#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Makes a loop over fronts, with a nest in it, of each wavefront outside all parallel loops.
///
///     for i in 0:n                        for front in 0:n + m - 1
///       for j in 0:m                        nest i: j = front - i
///         h(i, j) = f(h(i - 1, j),            if 0 <= j < m
///                     h(i, j - 1))              h(i, j) = f(h(i - 1, j), h(i, j - 1))
void skewLoops(Workspace& work, Partition& partition);

/// True if that would find something to do in `body`.
bool hasWavefront(Workspace& work, const ir::Kernel& kernel, const ir::Block& body);

}  // namespace ndk::middle

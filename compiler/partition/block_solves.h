#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Runs each `Solve` in blocks of iterations. The terms that are known before a block starts are
/// summed for all its iterations at once, by the whole device. The rest is written out.
///
///     for i in 0:n                      for first in 0:n:8
///       s = b(i)                          nest j in 0:8, k in 0:first
///       for k in 0:i                        far(j) += -l(first + j, k) * x(k)
///         s = s - l(i, k) * x(k)          x(first) = b(first) + far(0)
///       x(i) = s                          x(first + 1) = b(first + 1) + far(1) - l(...) * x(first)
void blockSolves(Workspace& work, Partition& partition);

/// True if that would find something to do in `body`.
bool hasSolve(Workspace& work, const ir::Kernel& kernel, const ir::Block& body);

}  // namespace ndk::middle

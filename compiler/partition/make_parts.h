#pragma once

#include <set>

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// True if the kernel has no parallel axis, and has more to spread over the device than the one
/// trailing loop that a single stage could take as its axes; or if its few items do best in turn.
bool needsParts(Workspace& work);

/// Makes loops of the kernel's axes, the serial ones outermost.
void makeAxesLoops(Workspace& work, Partition& partition);

/// What `makeParts` would leave outside every nest.
struct HostCode {
  std::set<const ir::Stmt*> loops;
  std::set<ir::ArrayId> locals;
};

HostCode hostCodeOf(Workspace& work, const ir::Kernel& kernel);

/// Wraps each nest and each run of scalar code in a `Part`. The loops and branches around nests,
/// and the jumps out of those, are left to the host.
///
///     for t in 0:steps           for t in 0:steps
///       a = x(t)                   part { a = x(t) }
///       nest i in 0:n              part { nest i in 0:n
///         y(i) = y(i) * a                   y(i) = y(i) * a }
void makeParts(Workspace& work, Partition& partition);

}  // namespace ndk::middle

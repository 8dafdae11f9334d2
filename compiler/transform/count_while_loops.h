#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a `For` of each `Loop` that steps a variable towards a size, where guards can keep that
/// variable from wrapping. It reads the form that `normalise` leaves, so it precedes
/// `simplifyStage`.
///
///     scope L0                  for j.1 in j:m:2
///       loop                      s = s + x(i, j.1)
///         if m <= j: exit L0      j = j.1 + 2
///         s = s + x(i, j)
///         j = j + 2
void countWhileLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

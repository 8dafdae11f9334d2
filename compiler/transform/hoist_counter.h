#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Moves an atomic that hands out places out of the branches around it, so that every item makes
/// it, adding 0 if it would not have. It becomes a `GroupScan`. It must be the only atomic whose
/// result is used, and in no loop; and `isTunable` and `isJammable` must hold.
///
///     if 0 < x(i)                      old = group_scan count(), 0 < x(i) ? 1 : 0
///       old = atomic add count(), 1    if 0 < x(i)
///       y(old) = i                       y(old) = i
void hoistCounter(Workspace& work, Stage& stage);

}  // namespace ndk::middle

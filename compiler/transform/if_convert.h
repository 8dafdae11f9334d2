#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns short branches that differ between neighbouring items into straight code, so that their
/// accesses can be shared and vectorised. Both sides are computed, with loads clamped into their
/// arrays; only writes stay conditional. It does nothing unless the stage `isTunable`.
///
///     if 0 < i             x.1 = x(nearest(i - 1, n))
///       y(i) = x(i - 1)    y(i) = 0 < i ? x.1 : 0
///     else
///       y(i) = 0
void ifConvert(Workspace& work, Stage& stage);

/// The same for any stage, and also for branches around parallel loops, which then have no
/// iterations where they were not to run. That leaves them where a reduction group can share them.
void ifConvertAroundLoops(Workspace& work, Stage& stage);

/// True if `block` has no loop, and no branch but around writes.
bool isStraight(const ir::Block& block);

}  // namespace ndk::middle

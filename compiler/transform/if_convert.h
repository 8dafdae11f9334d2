#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns short branches that differ between neighbouring items into straight code, so that their
/// loads can be shared and widened. Both sides are computed, with loads clamped into their arrays;
/// only writes stay conditional.
void ifConvert(Workspace& work, Stage& stage);

/// The same, and also for branches round parallel loops, which then make no rounds where they were
/// not to run. That leaves them where a team can share them.
void ifConvertAroundLoops(Workspace& work, Stage& stage);

/// Starts the last axis `shift` items early, and ends it at a multiple of `width`; the extra items
/// write nothing. `shift` is below `width`. Changes nothing, and returns false, unless the result
/// is straight code.
bool padLastAxis(Workspace& work, Stage& stage, ir::Expr shift, int width);

}  // namespace ndk::middle

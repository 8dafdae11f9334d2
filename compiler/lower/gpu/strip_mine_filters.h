#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In a long filter, each iteration loads what a neighbouring item loaded in the one before. The
/// items of a tile can share that only where several iterations are written out, so this does that
/// before the stage is planned.
///
///     for t in 0:m           for strip in 0:m / 8
///       s = s + x(i + t)       x.1 = x(i + strip * 8) ... x.8 = x(i + strip * 8 + 7)
///                              s = s + x.1 ... s = s + x.8
///                            for t in m / 8 * 8:m ...
void stripMineFilters(Workspace& work, Stage& stage);

}  // namespace ndk::middle

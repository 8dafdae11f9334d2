#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where the items store a box within a large output, and do nothing else with it, adds stages that
/// give just the rest its initial contents, and marks the output as overwritten. The program must
/// still have one stage.
///
///     stage main [i in n - 2]         stage border_fill [i0 in 2]
///       y(i + 1) = x(i) + x(i + 2)      y(i0 < 1 ? i0 : i0 + (n - 2)) = 7.0f
///                                     stage main [i in n - 2]
///                                       y(i + 1) = x(i) + x(i + 2)
void fillBorders(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

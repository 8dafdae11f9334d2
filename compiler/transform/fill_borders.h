#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Adds stages that fill just the border of each large output whose inside the items store, and
/// marks it as overwritten.
void fillBorders(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

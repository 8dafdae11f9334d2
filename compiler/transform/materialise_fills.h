#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Adds stages that give outputs their initial values, where those can be seen. An output that
/// a stage updates once for each element gets none: the update is made to start from that value.
void materialiseFills(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

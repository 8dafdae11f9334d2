#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Drops axes of extent 1, and sorts the rest so that the last runs through memory.
void orderAxes(Workspace& work, Stage& stage);

/// `orderAxes`, unless `@block` has fixed them.
void orderFreeAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

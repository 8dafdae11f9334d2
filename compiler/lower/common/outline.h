#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a function of the launch: each access gets one offset, and each size, scalar and array
/// becomes an argument. On a GPU, index arithmetic moves to 32 bits where it fits.
void outline(Workspace& work, Launch& launch);

}  // namespace ndk::middle

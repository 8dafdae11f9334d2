#pragma once

#include <string>

#include "compiler/lower/cpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Marks the loops within an item that gain from vectors, and no others.
void vectoriseLoops(Workspace& work, CpuLaunch& launch);

}  // namespace ndk::middle

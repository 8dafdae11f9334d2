#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Guards where each scalar lies, and leaves to the kernel what the host could settle only by
/// fetching one.
void avoidFetches(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

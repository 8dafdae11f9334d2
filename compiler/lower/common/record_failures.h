#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns the `Assert`s of a thread's or a task's code into a record in registers, which is reported
/// once at the end.
void recordFailures(Workspace& work, Launch& launch);

}  // namespace ndk::middle

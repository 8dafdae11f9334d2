#pragma once

#include "compiler/lower/common/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns the `Assert`s of a thread's or a task's code into a record in registers, which is reported
/// once at the end. A loop with a `label` leaves that scope once anything is recorded. No `Assert`
/// remains, and no loop keeps its label.
///
///     assert 0 <= k && k < m    var int32 failed_site = -1
///     ...                       var int64 failed_index = 0
///                               bool holds = 0 <= k && k < m
///                               failed_site = holds ? failed_site : 1
///                               failed_index = holds ? failed_index : k
///                               ...
///                               if 0 <= failed_site
///                                 report int64(failed_site), failed_index, m
void recordFailures(Workspace& work, Launch& launch);

}  // namespace ndk::middle

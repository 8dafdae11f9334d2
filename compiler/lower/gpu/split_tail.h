#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a single axis whose items have atomics fill whole blocks, since the threads of a scan have
/// no loop for the end of an axis. The other items get a stage of their own, which runs first.
///
///     stage main [i in n]     stage tail [i in n - n / 4096 * 4096]
///       f(i)                    f(n / 4096 * 4096 + i)
///                             stage main [i in n / 4096 * 4096]
///                               f(i)
std::vector<Stage> splitOffTail(Workspace& work, Stage stage);

}  // namespace ndk::middle

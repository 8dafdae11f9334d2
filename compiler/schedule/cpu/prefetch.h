#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Has memory fetched while vector loops compute: further along the same arrays, or, where an item
/// makes several passes over its row, the next row. This comes last, since `tidy` would drop them.
void addPrefetches(Workspace& work, ir::Block& task);

}  // namespace ndk::schedule

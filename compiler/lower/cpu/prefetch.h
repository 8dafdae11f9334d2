#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Has memory fetched while vector loops compute: further along the same arrays, or, where an item
/// makes several passes over its row, the next row.
void addPrefetches(Workspace& work, Stage& stage);

}  // namespace ndk::middle

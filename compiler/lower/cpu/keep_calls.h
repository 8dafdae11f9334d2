#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where a loop of an item calls a math function on the same values as an earlier loop did, keeps
/// the earlier results in a local array, if they are few enough to stay in the cache.
void keepRepeatedCalls(Workspace& work, ir::Block& body);

}  // namespace ndk::middle

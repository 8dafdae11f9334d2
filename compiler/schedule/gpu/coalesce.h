#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Joins loads, and stores, of neighbouring elements into aligned accesses of up to 16 bytes.
/// Loads that a boundary mode may redirect are joined on a branch for threads away from the edge.
void coalesce(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

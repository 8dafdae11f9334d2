#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Joins loads, and stores, of neighbouring elements into aligned accesses of up to 16 bytes.
/// Loads that a boundary mode may redirect are joined on a branch for threads away from the edge.
void vectoriseAccesses(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// One item runs its nests as loops, so its accumulations into locals become plain updates, and
/// the locals that they shared become variables where they can.
///
///     allocate s; s() = 0             var s = 0
///     for j: accumulate add s(), e    for j: s = s + e
void privatiseNests(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Bytes and shorts compute in `int32`. Where 8 or 16 bits give the same result, this uses those,
/// so that a vector has more lanes.
void narrowValues(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Bytes and shorts compute in `int32`. Where 8 or 16 bits give the same result, this uses those,
/// so that a vector has more lanes.
void narrowValues(Workspace& work, Stage& stage);

}  // namespace ndk::middle

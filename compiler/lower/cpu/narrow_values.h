#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Bytes and shorts compute in `int32`. Where 8 or 16 bits give the same result for every value,
/// this uses those, so that a vector has more lanes. It adds no guard. With `uint8` inputs:
///
///     uint8(int32(a) + int32(b) >> 1)         uint8(int16(a) + int16(b) >> 1)
void narrowValues(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Adds stages that give outputs their initial contents, unless they are overwritten. Where no
/// guard settles that, the launch depends on it. An output whose first stage updates each element
/// just once, as `z` below, needs no fill: that update starts from the initial value.
///
///     stage main [i in n]         stage fill [i0 in n]
///       if 0.0f < e: y(i) = e       y(i0) = 7.0f
///       accumulate add z(i), e    stage main [i in n]
///                                   if 0.0f < e: y(i) = e
///                                   z(i) = 7.0f + e
void materialiseFills(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

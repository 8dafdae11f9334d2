#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In a cooperative stage, puts a barrier between any two statements that use the same array, if
/// one of them writes it. Only groups may write, and no barrier goes inside one.
///
///     if true                 if true
///       t(thread) = e           t(thread) = e
///     a = t(0)                barrier
///                             a = t(0)
void placeBarriers(Workspace& work, Stage& stage);

}  // namespace ndk::middle

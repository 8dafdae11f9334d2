#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The factor by which to unroll a `For` that only takes a few cheap steps, and so would spend much
/// of its time on counting; 0 for any other.
int unrollOfArithmetic(const ir::Stmt& loop);

}  // namespace ndk::middle

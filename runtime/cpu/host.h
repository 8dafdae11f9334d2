#pragma once

#include "runtime/backend.h"

namespace ndk::rt::cpu {

/// Runs `Cpu`, `Interp` and `CudaSim` variants, through their entries. It takes no lock, so it
/// works in a forked child whatever the parent's threads were doing.
Backend& host();

}  // namespace ndk::rt::cpu

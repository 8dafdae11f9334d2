#pragma once

#include "compiler/interp/interp.h"

namespace ndk::interp {

/// Runs `function` as a GPU would. After the function's own arguments it takes two words for each
/// that is an array: the offset in bytes of the array's lowest byte, and of the one past its last.
rt::HostFunction simulate(const ir::Function& function, SimulatorOptions options);

}  // namespace ndk::interp

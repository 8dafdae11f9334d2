#pragma once

#include "compiler/ir/kernel.h"

namespace ndk::ir {

/// Puts a lowered kernel into the form that the proofs and the passes expect. An `Exit` that only
/// skips the rest of its scope becomes an `If`; a mutable variable remains only where a loop or a
/// branch with effects changes it; integer and `bool` `Let`s are substituted into their uses,
/// unless that makes them very deep. A small local array with constant indices
/// becomes variables. Every other access stays, even one whose result is unused. Unless
/// the kernel is strict, a half local that a loop only accumulates into is carried in `float32`.
///
///     scope L0                 if !(x.1 < 0)
///       if x.1 < 0: exit L0      y(i + 1) = x.1
///       var int64 k = i + 1
///       y(k) = x.1
void normalise(Kernel& kernel);

/// The steps of `normalise`, for use between later passes.
void structureExits(Block& block);
void propagateValues(Context& context, Block& block);

/// Drops statements whose results nothing needs, loads included.
void removeDeadCode(Block& block);

}  // namespace ndk::ir

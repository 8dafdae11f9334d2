#pragma once

#include "compiler/schedule/workspace.h"

/// A failed check does not end a `For`, so a garbage bound in the data would look like a hang.
namespace ndk::schedule {

/// Loads the bound of an inner loop before the loop around it, if that one's bounds come from data
/// and it would load the same element in every iteration. It takes code that has no checks yet.
void hoistInnerBounds(Workspace& work, ir::Block& body);

/// Ends each loop whose bounds come from data at the iteration by which it is sure to have failed.
///
///     for k in 0:b: assert k < n      for k in 0:min(b, n + 1): assert k < n
void shortenFailingLoops(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

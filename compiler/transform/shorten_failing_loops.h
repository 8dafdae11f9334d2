#pragma once

#include "compiler/variant/workspace.h"

/// A failed check does not end a `For`, so a garbage bound in the data would look like a hang.
namespace ndk::middle {

/// Ends each loop whose bounds come from data at the iteration by which it is sure to have failed.
///
///     for k in 0:b: assert k < n      for k in 0:min(b, n + 1): assert k < n
void shortenFailingLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

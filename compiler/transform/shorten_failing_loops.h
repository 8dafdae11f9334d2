#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Ends each loop whose bounds come from data at the iteration by which it is sure to have failed.
/// A failed check does not end a `For`, so a garbage bound would otherwise look like a hang.
///
///     for k in 0:b      for k in 0:min(b, n + 1)
///       assert k < n      assert k < n
void shortenFailingLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

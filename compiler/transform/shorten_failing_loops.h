#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A failed check does not end a `For`, so a garbage bound in the data would look like a hang. Such
/// a loop is ended where an index that moves steadily leaves its range. If it has none, the checks
/// of its last iteration are made before it too, as far as they can be, and it is skipped if one
/// fails. It is also skipped if an `assert` on its bound has failed.
///
///     for k in 0:b             assert b - 1 + 2 < n || b <= 0
///       for j in 0:3           for k in 0:(that holds ? b : 0)
///         assert k + j < n       for j in 0:3
///                                  assert k + j < n
void shortenFailingLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Lets a failed check end the whole item from each loop that it could keep going for ever: a
/// `while`, even one that has become a `For`, and a `For` whose `break` may be all that is meant to
/// end it. So it does from a loop around a nest. A loop whose trip count `isProportionate` is left
/// to end by itself.
///
///     loop                        scope L0
///       assert 0 <= k && k < n      loop @on_failure(L0)
///       k = parent(k)                 assert 0 <= k && k < n
///                                     k = parent(k)
void exitOnFailure(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes the ways of setting or clearing a `bool` in a loop as updates, which may be made in any
/// order. What `||` and `&&` would skip is computed anyway, if it has no effect and no check.
///
///     if !found                    t = 0 < x(j)
///       t = 0 < x(j)               found = found | t
///     found = found | t
///     if x(j) != x(j)              clean = clean & x(j) == x(j)
///       clean = false
void canonicaliseFlags(Workspace& work, Stage& stage);

}  // namespace ndk::middle

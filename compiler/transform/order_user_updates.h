#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// No atomic can apply a user's operator. So the axes along which items contend for such an update
/// become loops, which later run as scans, and the update becomes a load and a store. It needs the
/// layouts, and code that has no checks yet.
///
///     stage [i in n, j in m]             stage [i in n]
///       accumulate user y(i), x(i, j)      for j in 0:m
///                                            y(i) = apply y(i), x(i, j)
void orderUserUpdates(Workspace& work, Stage& stage);

/// Replaces each `Apply` by the code of its operator.
///
///     s.1 = apply s, e    s.1 = max(s, e) + log1p(exp(-abs(s - e)))
void inlineUserOperators(Workspace& work, Stage& stage);

}  // namespace ndk::middle

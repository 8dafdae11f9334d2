#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// If the stores start off a 16-byte boundary, starts the last axis early so that they start on
/// one, row by row if need be, provided that this aligns the loads too. The extra items write
/// nothing.
///
///     stage [i in n - 1]            stage [i in (n + 3) / 4 * 4]
///       y(i + 1) = 2 * x(i + 1)       x.1 = x(i)
///                                     if 0 <= i - 1 && i - 1 < n - 1
///                                       y(i) = 2 * x.1
void alignRows(Workspace& work, Stage& stage);

}  // namespace ndk::middle

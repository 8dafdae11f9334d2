#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Leaves addition as the only accumulation on values that get derivatives, and inlines the user's
/// operators. Items that shared another kind take turns, in the order of their indices.
///
///     nest i, j                         nest i
///       accumulate max y(i), x(i, j)      var top = y(i)
///                                         for j: top = max(top, x(i, j))
///                                         y(i) = top
void expandUpdates(Draft& draft);

}  // namespace ndk::derivative

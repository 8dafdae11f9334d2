#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Where items share an addition whose term needs a value that took a loop to compute, they store
/// that value. The addition moves to a later nest, from which it can be gathered.
///
///     nest i                                     nest i
///       r = (a loop over x(i))                     r = (a loop over x(i)); saved(i) = r
///       for j: accumulate add dw(j), r * g(i, j)   nest i
///                                                  for j: accumulate add dw(j), saved(i) * g(i, j)
void splitNests(Draft& draft);

}  // namespace ndk::derivative

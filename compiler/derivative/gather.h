#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Has each element of an adjoint add up its own terms, where loops would scatter them. That needs
/// no atomics, and makes one pass over the array however many loops add to it.
///
///     nest i in 0:n                          nest p in 0:n
///       accumulate add dx(i), dy(i)            var total = dy(p)
///       accumulate add dx(i + 1), -dy(i)       if 0 <= p - 1: total = total - dy(p - 1)
///                                              accumulate add dx(p), total
void gatherAdditions(Draft& draft);

}  // namespace ndk::derivative

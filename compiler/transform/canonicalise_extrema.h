#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Respells running float maxima and minima as `max` and `min`, whose order does not matter. They
/// may be written with `fmax`, `fmin` or an `if`, all of which skip a NaN. An `if` also keeps the
/// first of two zeros, so where that can show, the loop finds the place and sign of its first zero.
///
///     for k: if (e < low) low = e     start = low, first = none
///                                     for k: low = min(low, e is NaN ? inf : e)
///                                            first = min(first, e == 0 ? 2 * k + sign(e) : none)
///                                     if (low == 0) low = start == 0 ? start : the zero at first
void canonicaliseExtrema(Workspace& work, Stage& stage);

}  // namespace ndk::middle

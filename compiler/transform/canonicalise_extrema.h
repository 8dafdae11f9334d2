#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Rewrites a running maximum or minimum that an `if` keeps as `max` or `min`, whose order
/// does not matter, unless it is a float and the kernel is strict. Updates that read a copy of
/// their variable come to read the variable. For floats, the `if` skips a NaN. It also keeps the
/// first of two zeros, so where that can show, the loop finds the place and sign of its first zero.
///
///     var top = -inf           var top = -inf, first = none
///     for j in 0:m             for j in 0:m
///       if top < e: top = e      first = min(first, e == 0 ? j * 2 + sign(e) : none)
///                                top = max(top, e == e ? e : -inf)
///                              top = top == 0 ? (first & 1 ? -0.0 : 0.0) : top
void canonicaliseExtrema(Workspace& work, Stage& stage);

}  // namespace ndk::middle

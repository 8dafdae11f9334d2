#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where it pays, makes a stage cooperative: a block runs each item. Its threads divide the item's
/// nests, and all compute the values between them, so that they take the same branches there. The
/// first alone does whatever else has an effect. The item's locals move to shared memory, or to a
/// buffer. Each piece of code that threads do not run alike becomes a group, for `placeBarriers`.
/// A second stage adds up any float sums to which several items contribute.
///
///     stage [s in b]                stage [s in b, thread in 32]
///       allocate t                    if true
///       nest i in 0:n                   for i in thread:n:32
///         t(i) = x(s, i)                  t.1(i) = x(s, i)
///       a = t(0)                      a = t.1(0)
///       y(s) = a                      if true
///                                       if thread == 0: y(s) = a
std::vector<Stage> shareNests(Workspace& work, Stage stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where one loop fills a local row from inputs, computes each element where it is read instead, so
/// that it can be a factor. The accesses must have their checks.
///
///     allocate r
///     for d: r(d) = 2 * q(i, d)
///     for d: s = s + r(d) * k(j, d)    for d: s = s + 2 * q(i, d) * k(j, d)
Stage withoutRowCopies(Workspace& work, Stage stage);

}  // namespace ndk::middle

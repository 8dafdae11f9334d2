#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Leaves to the kernel what the host could settle only by waiting to fetch a scalar from the GPU:
/// launch checks, and whether a fill can be skipped. It changes the facts and no IR, so it precedes
/// every pass that reads them. With `k` on the device, `insertChecks` then gives:
///
///     y(i) = x(i + k)    assert 0 <= i + k && i + k < m
///                        y(i) = x(0 <= i + k && i + k < m ? i + k : 0)
void avoidFetches(Workspace& work);

}  // namespace ndk::middle

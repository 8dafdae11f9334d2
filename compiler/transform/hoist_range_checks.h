#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where each iteration of a ragged loop checks its induction variable as an index, checks the
/// bounds instead, once. The loop is skipped if they fail. A loop that may end early keeps its
/// checks, since it may never reach the bad index.
///
///     for k in a:b                    assert 0 <= a && b <= m || b <= a
///       assert 0 <= k && k < m        for k in a:(0 <= a && b <= m ? b : 0)
///       x(0 <= k && k < m ? k : 0)      x(k)
void hoistRangeChecks(Workspace& work, Stage& stage);

}  // namespace ndk::middle

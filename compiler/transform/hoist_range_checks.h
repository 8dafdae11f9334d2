#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where each iteration of a ragged loop checks its induction variable as an index, checks the
/// bounds instead, once. The loop is skipped if they fail.
void hoistRangeChecks(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes every `For` count up by 1.
void normaliseLoops(Workspace& work, Stage& stage);

}  // namespace ndk::middle

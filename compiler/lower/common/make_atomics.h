#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes an atomic of each update that still contends, and of each scan that is left.
void makeAtomics(Workspace& work, Stage& stage);

}  // namespace ndk::middle

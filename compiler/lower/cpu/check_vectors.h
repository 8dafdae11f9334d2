#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes a serial loop of each vector loop that has no vector form, and revises the remark on it.
void checkVectors(Workspace& work, ir::Function& function);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where both sides of a branch end by storing to one element, stores to it once, after the branch.
/// That needs no mask.
void joinStores(Workspace& work, Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In a long filter, each round loads what a neighbouring item loaded the round before. The items
/// of a tile can share that only where several rounds are written out.
void stripMineFilters(Workspace& work, Stage& stage);

}  // namespace ndk::middle

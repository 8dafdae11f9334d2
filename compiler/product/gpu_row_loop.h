#pragma once

#include "compiler/product/row_loop.h"

namespace ndk::middle {

/// The stages that run `plan`. A block has some rows, and goes through the tiles of columns. After
/// each, a thread takes the totals of its own row from shared memory, in order.
std::vector<Stage> tileRowLoop(Workspace& work, RowLoop plan);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Threads that each walk a row of their own would each touch another cache line. So the block
/// moves a tile of all its rows to shared memory, along the rows, and stores its results from
/// there. It fetches the next tile into registers while it works on this one. The stage becomes
/// cooperative.
///
///     stage [i in n]          stage [group in n / 32, lane in 32]
///       for j in 0:m            for tile in 0:m / 16
///         s = f(s, x(i, j))       row_tile(lane / 16 + 2 * k, lane % 16) = x(...), for k in 0:16
///         y(i, j) = s             barrier
///                                 for j in the tile
///                                   s = f(s, row_tile(lane, j % 16))
///                                   row_tile(lane, j % 16) = s
///                                 barrier
///                                 y(...) = row_tile(lane / 16 + 2 * k, lane % 16), for k in 0:16
void stageRows(Workspace& work, Stage& stage);

}  // namespace ndk::middle

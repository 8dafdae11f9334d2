#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where the items of a large matrix do nothing but add to sums along its rows and sums down its
/// columns, makes both in one pass over it. A warp takes a band of columns down some rows: its
/// threads keep the columns' sums, and join their terms for each row. Later stages add up the
/// parts.
///
///     stage [i in n, j in m]          stage [chunk, band, lane]
///       accumulate s(j), e              for i in the chunk
///       accumulate q(i), f                down = down + e
///                                         q.1(band, i) = sum over the warp of f
///                                       s.1(chunk, j) = down
std::vector<Stage> sumBothWaysInWarps(Workspace& work, Stage stage);

}  // namespace ndk::middle

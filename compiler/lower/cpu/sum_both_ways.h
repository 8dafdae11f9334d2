#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where the items of a large matrix do nothing but add to sums along its rows and sums down its
/// columns, makes both in one pass over it. A task takes a band of columns down some rows, and
/// later stages add up the parts.
///
///     stage [i in n, j in m]          stage [chunk, band]
///       accumulate s(j), e              for i in the chunk
///       accumulate q(i), f                for j in the band
///                                           s.1(chunk, j) = s.1(chunk, j) + e
///                                           along = along + f
///                                         q.1(band, i) = along
std::vector<ir::Stage> sumBothWaysInTasks(Workspace& work, ir::Stage stage);

}  // namespace ndk::middle

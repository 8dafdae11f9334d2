#pragma once

#include "compiler/plan/gpu/schedule.h"

namespace ndk::middle {

/// The code of one `lane` for a scan that its group shares. A *tile* has a packet for each lane.
/// Each lane summarises its packet, and shuffles join the summaries of the lanes before it, which
/// gives the values that it starts from. It then runs its iterations as they were written. After
/// the tile, every lane has the values that the last one ended with.
///
///     for j in 0:m @scan     for tile in 0:m / 32
///       s = s + x(j)           x.1 = x(tile * 32 + lane)
///       y(j) = s               sum = x.1 + shuffle x.1, lane - 1 ...
///                              s.1 = (lane == 0 ? s : shuffle s + sum, lane - 1) + x.1
///                              y(tile * 32 + lane) = s.1
///                              s = shuffle s.1, 31
ir::Block shareScan(Workspace& work, const ir::Stmt& loop, const SharedLoop& shared,
                    const Dimension& lane);

}  // namespace ndk::middle

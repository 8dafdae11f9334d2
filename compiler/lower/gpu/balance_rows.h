#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In a loop whose bounds come from data, the longest row would set the time. So one stage lists
/// the long rows, cut into pieces, and the next deals those out to all the threads. The row's own
/// item then only combines their sums, in order. A row's pieces depend on its length alone, so its
/// result repeats bit for bit.
///
///     stage main [i in n]          stage list_long_rows [i in n]
///       for e in p(i):p(i + 1)       if the row is long
///         s = s + x(e)                 first(i) = atomic add count(), its pieces
///       y(i) = s                       owner(first(i) + k) = i, for each piece k
///                                  stage long_rows [worker in workers]
///                                    for each piece of this worker
///                                      partial(piece) = the sum of x(e) over the piece
///                                  stage main [i in n]
///                                    for e in p(i):(it is long ? p(i) : p(i + 1))
///                                      s = s + x(e)
///                                    if it is long: s = s + partial(first(i) + k), for each k
///                                    y(i) = s
std::vector<Stage> balanceRows(Workspace& work, Stage stage);

}  // namespace ndk::middle

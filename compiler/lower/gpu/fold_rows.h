#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Sums down the columns of a matrix whose rows have an odd length cannot use wide loads, but every
/// few rows together make one long row that can. One stage sums those long rows. The next folds
/// its results into one row, adds the rows left over, and does the rest of each item.
///
///     stage main [j in m]         stage main [row in 4, j in m]
///       parallel for i in 0:n       parallel for i in 0:n / 4
///         s = s + x(i, j)             s = s + x(row + i * 4, j)
///       accumulate add y(j), s      partial(row, j) = s
///                                 stage fold_rows [j in m]
///                                   parallel for row in 0:4
///                                     s = s + partial(row, j)
///                                   for i in n / 4 * 4:n
///                                     s = s + x(i, j)
///                                   accumulate add y(j), s
std::vector<Stage> foldRows(Workspace& work, Stage stage);

}  // namespace ndk::middle

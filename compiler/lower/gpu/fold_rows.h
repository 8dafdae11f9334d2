#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Sums down the columns of a matrix whose rows have an odd length cannot use wide loads, but every
/// few rows together make one long row that can. One stage sums those, and the next does the
/// folding of its results, the rows left over, and the rest of each item.
std::vector<Stage> foldRows(Workspace& work, Stage stage);

}  // namespace ndk::middle

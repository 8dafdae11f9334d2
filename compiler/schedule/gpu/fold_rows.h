#pragma once

#include <optional>

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Sums down the columns of a matrix whose rows have an odd length cannot use wide loads, but every
/// few rows together make one long row that can. Gives the nest that sums those, and leaves in
/// `nest` the folding of its results, the rows left over, and the rest of each item.
std::optional<Nest> foldRows(Workspace& work, Nest& nest);

}  // namespace ndk::schedule

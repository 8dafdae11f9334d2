#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A CPU fetches the bounds of a nest from the data, and a garbage one would look like a hang. So a
/// stage before it makes those checks of its last item that depend on nothing but the axes.
///
///     stage main [i in k]     stage tail [] when 0 < k && !(k - 1 < n)
///       assert i < n            assert k - 1 < n
///                             stage main [i in k]
///                               assert i < n
std::vector<Stage> checkLastItem(Workspace& work, Stage stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Indices from data are often sorted, and then neighbouring items all contend for one element. So
/// an item takes several neighbours, and updates an element only when the index changes.
///
///     stage [i in n]                       stage [run in n / 16]
///       accumulate add y(at(i)), x(i)        var key = -1, sum = 0
///                                            for i in the run
///                                              if at(i) != key && 0 <= key
///                                                accumulate add y(key), sum
///                                              sum = (at(i) != key ? 0 : sum) + x(i)
///                                              key = at(i)
///                                            if 0 <= key: accumulate add y(key), sum
void mergeRuns(Workspace& work, Stage& stage);

}  // namespace ndk::middle

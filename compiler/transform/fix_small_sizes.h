#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes constants of the sizes that `chooseSmallSizes` picks. It needs the layouts, and `stage`
/// must be the program's only one.
///
///     for j in 0:m         for j in 0:20
///       s = s + x(i, j)      s = s + x(i, j)
void fixSmallSizes(Workspace& work, Stage& stage);

/// Replaces sizes by `values`, which guards must ensure, in `stage` and in all arrays and layouts.
void fixSizes(Workspace& work, Stage& stage, const ir::ExprMap& values);

}  // namespace ndk::middle

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes constants of the sizes that are 1, and gives each array its layout, in which strides are
/// products of sizes wherever the call's are. A call with little work gets no guard on its sizes or
/// strides for speed's sake, here or in any later pass. `stage` must be the program's only one.
///
///     stage [i in n, j in m, k in p]    stage [i in n, j in 1, k in p]
///       x(i, j, k), with any strides      x(i, j, k), with strides p, 0, 1
void specialise(Workspace& work, Stage& stage);

/// The part of that which finds the layouts.
void findLayouts(Workspace& work);

}  // namespace ndk::middle

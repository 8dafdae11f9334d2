#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Drops the axes of extent 1, and sorts the rest so that the last runs through memory. It needs
/// the layouts.
///
///     stage [j in m, k in 1, i in n]    stage [i in n, j in m]
///       y(i, j) = x(i + k, j)             y(i, j) = x(i, j)
void orderAxes(Workspace& work, Stage& stage);

/// The pass: `orderAxes`, unless `@block` has fixed the axes.
void orderFreeAxes(Workspace& work, Stage& stage);

}  // namespace ndk::middle

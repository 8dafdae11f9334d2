#pragma once

#include <vector>

#include "compiler/variant/workspace.h"

/// Rewrites that leave a stage with fewer axes.
namespace ndk::middle {

/// Makes axes `outer` and `outer + 1` one. The division that recovers their indices cancels for
/// every array that is contiguous across both.
void mergeAxes(Workspace& work, std::vector<Dimension>& axes, std::size_t outer, ir::Block& body);

/// Leaves at most one axis, whatever divisions that takes.
void mergeAllAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);

/// Merges the neighbours for which no division would be left.
void mergeFreeAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);

/// Leaves one axis of `workers`, each of which takes every so many items in a loop.
///
///     stage [i in n]    stage [worker in w]
///       y(i) = e          for turn in 0:(n - worker + w - 1) / w
///                           y(worker + turn * w) = e
void dealItems(Workspace& work, Stage& stage, ir::Expr workers);

/// Removes an axis whose extent is a constant, by jamming its items into one.
///
///     stage [i in n, c in 2]    stage [i in n]
///       y(i, c) = x(i)            y(i, 0) = x(i)
///                                 y(i, 1) = x(i)
void absorbAxis(Workspace& work, Stage& stage, std::size_t position);

}  // namespace ndk::middle

#pragma once

#include "compiler/analysis/accumulations.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns the axes that the accumulations at `sites` leave out of their indices into loops, and the
/// accumulations into updates of variables, each written to its element once after the loops. Items
/// with long loops of their own stay items and store their sums, for a second stage to reduce so.
///
/// It needs `canReduce`. The indices must tell the remaining axes apart, and nothing else in the
/// stage may touch their arrays. With no `sites`, every axis becomes a loop.
std::vector<Stage> reduceAxes(Workspace& work, Stage stage, const Sites& sites);

}  // namespace ndk::middle

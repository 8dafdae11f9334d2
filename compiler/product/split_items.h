#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where an item has several nests, and one is a large product, gives a stage for each. The locals
/// between them move to buffers with a part for each item. Otherwise gives nothing.
///
///     stage [g in h]                      stage [g in h]: for i, j: s(g, i, j) = a sum
///       allocate s                        stage [g in h]: for i, j: y(g, i, j) = a sum of s(g, i,
///       k) for i, j: s(i, j) = a sum for i, j: y(g, i, j) = a sum of s(i, k)
std::vector<Stage> splitItems(Workspace& work, const Stage& stage);

/// `stage` as the passes that come before `tileProducts` would leave its sums.
Stage withSumsInVariables(Workspace& work, Stage stage);

}  // namespace ndk::middle

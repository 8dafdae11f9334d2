#pragma once

#include <set>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// True if the indices of the accumulations at `sites` depend on nothing but axes.
bool canReduce(const Stage& stage, const std::set<ir::SiteId>& sites);

/// Turns the axes that those indices leave out into loops, and the accumulations into updates of
/// variables, each written to its element once after the loops. The indices must tell the remaining
/// axes apart, and nothing else in the stage may touch their arrays.
std::vector<Stage> reduce(Workspace& work, Stage stage, const std::set<ir::SiteId>& sites);

}  // namespace ndk::middle

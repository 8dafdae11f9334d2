#pragma once

#include <set>

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// True if the indices of the accumulations at `sites` depend on nothing but axes.
bool canReduce(const Nest& nest, const std::set<ir::SiteId>& sites);

/// Turns the axes that those indices leave out into loops, and the accumulations into updates of
/// variables, each written to its element once after the loops. The indices must tell the remaining
/// axes apart, and nothing else in the nest may touch their arrays.
std::vector<Nest> reduce(Workspace& work, Nest nest, const std::set<ir::SiteId>& sites);

}  // namespace ndk::schedule

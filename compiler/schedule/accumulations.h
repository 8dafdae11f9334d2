#pragma once

#include "compiler/schedule/workspace.h"

/// Accumulations at which items meet.
namespace ndk::schedule {

/// Gives the nests, to be launched in order, that do the work of `nest`. Where the items that meet
/// differ only in some axes, those axes become loops that sum in a variable, so that the order of a
/// sum never depends on timing. What remains marked `acrossItems` may be done in any order.
std::vector<Nest> resolveAccumulations(Workspace& work, Nest nest);

/// The arrays that the items only update together, with one operator, and that are so small that
/// each block or task can have its own copy.
std::vector<ir::ArrayId> smallBins(Workspace& work, const Nest& nest);

void makeAccumulationsAtomic(Workspace& work, ir::Block& body);

}  // namespace ndk::schedule

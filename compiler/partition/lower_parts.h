#pragma once

#include "compiler/ir/function.h"
#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Makes the steps of a kernel that is one nest, in its workspace, and gives their functions.
using NestLowering = std::function<std::vector<ir::Function>(Workspace&)>;

/// Gives the variant its steps and temporaries, and returns the functions. Each part is lowered as
/// a kernel of its own, and adds its guards. `ranges` are those of `work`'s request.
std::vector<ir::Function> lowerParts(Workspace& work, const Partition& partition,
                                     VariableRanges& ranges, const NestLowering& lower);

}  // namespace ndk::middle

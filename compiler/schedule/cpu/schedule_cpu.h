#pragma once

#include "compiler/schedule/launch.h"

namespace ndk::schedule {

/// The nests that do the work of `nest` on a CPU, each ready for `lowerForCpu`.
std::vector<Nest> splitForCpu(Workspace& work, Nest nest);

/// Makes tasks of the items, and marks the loops that run a vector of rounds at a time.
Launch lowerForCpu(Workspace& work, Nest nest);

}  // namespace ndk::schedule

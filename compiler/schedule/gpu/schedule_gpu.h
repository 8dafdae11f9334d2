#pragma once

#include "compiler/schedule/launch.h"

namespace ndk::schedule {

/// The nests that do the work of `nest` on a GPU, each with enough items to fill it if that can be.
std::vector<Nest> splitForGpu(Workspace& work, Nest nest);

/// Plans a nest and carries the plan out.
Launch lowerForGpu(Workspace& work, Nest nest);

}  // namespace ndk::schedule

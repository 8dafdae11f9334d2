#pragma once

#include "compiler/schedule/launch.h"

/// What the folders `gpu` and `cpu` provide.
namespace ndk::schedule {

/// The nests that do the work of `nest` on a GPU, each with enough items to fill it if that can be.
std::vector<Nest> splitForGpu(Workspace& work, Nest nest);

/// Plans a nest and carries the plan out.
Launch lowerForGpu(Workspace& work, Nest nest);

/// The nests that do the work of `nest` on a CPU, each ready for `lowerForCpu`.
std::vector<Nest> splitForCpu(Workspace& work, Nest nest);

/// Makes tasks of the items, and marks the loops that run a vector of rounds at a time.
Launch lowerForCpu(Workspace& work, Nest nest);

/// Corrects the remarks which say that the axis or loop over `counter` is vectorised.
void retractVectors(std::vector<Remark>& remarks, const std::string& counter,
                    const std::string& obstacle);

}  // namespace ndk::schedule

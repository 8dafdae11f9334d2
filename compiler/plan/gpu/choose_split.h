#pragma once

#include <optional>

#include "compiler/analysis/splitting.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where to split a loop of `stage`, judged by the schedule that a copy gets after `prepare`. The
/// split is to be made in the stage as it is, which keeps its updates whole.
std::optional<Split> chooseGpuSplit(Workspace& work, const Stage& stage,
                                    void (*prepare)(Workspace&, Stage&));

}  // namespace ndk::middle

#pragma once

#include <optional>

#include "compiler/analysis/splitting.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where to split a loop that is too long for one task to sum accurately, or that would leave
/// threads idle.
std::optional<Split> chooseCpuSplit(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The loops of `stage` that are long filters and gain from being strip-mined: a load moves as far
/// with each iteration as with each item, and there are enough items for a thread to have several.
std::vector<Strip> chooseFilterStrips(Workspace& work, const Stage& stage);

}  // namespace ndk::middle

#pragma once

#include <string>
#include <unordered_map>

#include "compiler/analysis/traffic.h"
#include "compiler/variant/workspace.h"

/// Which loops run a vector of rounds at a time.
namespace ndk::middle {

/// True of a round that does little but reach an element that data choose. Its loop is worth
/// unrolling.
bool isTinyAndScattered(const ir::Block& body);

/// Why the last axis of `stage` should not fill the lanes of vectors.
Obstacle obstacleAcrossItems(Workspace& work, const Stage& stage);

/// Gives how many vectors each chosen loop takes at once, by its counter.
void chooseLoops(Workspace& work, const Stage& stage, Traffic& traffic, const ir::Block& block,
                 std::unordered_map<ir::Expr, int>& chosen);

}  // namespace ndk::middle

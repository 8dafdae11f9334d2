#pragma once

#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

/// Which axes and loops run a vector of iterations at a time.
namespace ndk::middle {

/// Why the last axis of `stage` should not fill the lanes of vectors.
Obstacle obstacleAcrossItems(Workspace& work, const Stage& stage);

/// How many vectors it should take at once, if nothing is in the way.
int vectorsAcrossItems(Workspace& work, const Stage& stage);

/// Adds to `schedule` the loops of an item that gain from vectors, none of them inside another, and
/// remarks on each loop that it considers.
void chooseVectorLoops(Workspace& work, const Stage& stage, CpuSchedule& schedule);

/// True of a loop's body that does little but reach an element that the data choose. If the loop is
/// scalar it is worth unrolling.
bool isTinyAndScattered(const ir::Block& body);

}  // namespace ndk::middle

#pragma once

#include <string>

#include "compiler/schedule/traffic.h"

/// Which loops run a vector of rounds at a time. In CPU code, `acrossItems` marks those.
namespace ndk::schedule {

/// About how many instructions one pass through `block` takes, leaving out index arithmetic.
int operationsIn(const ir::Block& block);

/// True of a round that does little but reach an element that data choose. Its loop is worth
/// unrolling.
bool isTinyAndScattered(const ir::Block& body);

/// Why the last axis of `nest` should not fill the lanes of vectors. Empty if it should.
std::string obstacleAcrossItems(Workspace& work, const Nest& nest);

/// Marks the loops within an item that gain from vectors, and no others.
void vectoriseLoops(Workspace& work, Nest& nest);

/// For `explain`: whether vectors run along an axis, given the obstacle, which may be empty.
std::string verdictOnAxis(const std::string& axis, const std::string& obstacle);

/// Clears the mark of every loop.
void unmarkLoops(ir::Block& block);

/// `for (index in begin:end)`, which takes `vectors` vectors of rounds at a time, or one round if
/// that is 0.
ir::Stmt vectorLoop(ir::Expr index, ir::Expr begin, ir::Expr end, int vectors, ir::Block body);

}  // namespace ndk::schedule

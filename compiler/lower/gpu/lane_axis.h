#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// An axis as groups of threads, which all run to the end so that they can work together. Those
/// past its end stand for its last item, and must have their effects masked.
struct LaneAxis {
  Dimension axis;
  Dimension group;
  ir::Expr lane;
  int lanes = 1;

  ir::Expr exists(ir::Expr someLane) const {
    return isWhole ? axis.index.context().boolean(true)
                   : lt(group.index * lanes + someLane, axis.extent);
  }
  ir::Expr item(ir::Expr someLane) const {
    const ir::Expr place = group.index * lanes + someLane;
    return isWhole ? place : min(place, axis.extent - 1);
  }
  bool isWhole = false;  ///< No thread is past the end.
};

/// Makes `stage` cooperative, with its last axis in groups of `lanes`, a power of two. The body
/// still names that axis.
LaneAxis splitIntoLanes(Workspace& work, Stage& stage, int lanes, int groupsPerBlock);

}  // namespace ndk::middle

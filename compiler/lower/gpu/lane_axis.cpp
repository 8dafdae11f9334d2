#include "compiler/lower/gpu/lane_axis.h"

namespace ndk::middle {

LaneAxis splitIntoLanes(Workspace& work, Stage& stage, int lanes, int groupsPerBlock) {
  const Dimension axis = stage.axes.back();
  const LaneAxis split{axis,
                       {work.newIndex(axis.index.name()), ceilDiv(axis.extent, lanes)},
                       work.newIndex("lane"),
                       lanes,
                       work.isMultiple(axis.extent, lanes)};
  stage.axes.back() = split.group;
  stage.blockShape.assign(stage.axes.size() - 1, 1);
  stage.blockShape.insert(stage.blockShape.end(), {groupsPerBlock, lanes});
  stage.axes.push_back({split.lane, work.integer(lanes)});
  stage.isCooperative = true;
  return split;
}

}  // namespace ndk::middle

#pragma once

#include <array>
#include <optional>

#include "compiler/lower/common/launch.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Where a thread stands along one axis.
struct AxisPlace {
  ir::Expr origin;    ///< The block's first item.
  ir::Expr position;  ///< The thread's place among the block's threads along this axis.
  ir::Expr packet;    ///< The thread's first packet, counted over the whole axis.
  /// Stand-ins for which of a thread's packets, and which item of that packet: `jam` fills them in.
  ir::Expr repeat;
  ir::Expr element;
};

/// Numbers the threads and blocks of a schedule. Neighbouring threads lie along the last axis,
/// unless the reduction group is innermost.
class ThreadMap {
 public:
  ThreadMap(Workspace& work, const Stage& stage, const GpuSchedule& schedule);

  const AxisPlace& operator[](std::size_t axis) const { return places_[axis]; }
  /// An item's place within the block's tile.
  ir::Expr local(std::size_t axis) const;
  ir::Expr thread() const { return thread_; }
  ir::Expr groupLane() const { return groupLane_; }

  /// `(thread / stride) % count`, as a variable that is defined ahead of the body.
  ir::Expr digit(std::string name, int stride, int count);

  /// Puts the definitions ahead of the body, and sets the grid.
  void finish(Launch& launch) const;

  const ir::Block& definitions() const { return definitions_; }
  /// The variables that no definition declares: the number of the tile, if blocks loop over tiles,
  /// and if `withStandIns`, those of each axis.
  std::vector<Dimension> freeDimensions(bool withStandIns) const;

 private:
  ir::Expr define(std::string name, ir::Expr value, std::optional<Interval> bounds);
  std::vector<ir::Expr> numberBlocks(const Stage& stage);

  Workspace& work_;
  const GpuSchedule& schedule_;
  ir::Block definitions_;
  std::vector<AxisPlace> places_;
  ir::Expr thread_;
  ir::Expr groupLane_;
  std::array<ir::Expr, 3> grid_;
  /// Set if there may be more tiles than a grid can have blocks.
  std::optional<Dimension> tileLoop_;
};

}  // namespace ndk::middle

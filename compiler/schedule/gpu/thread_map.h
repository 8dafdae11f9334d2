#pragma once

#include "compiler/schedule/gpu/plan.h"
#include "compiler/schedule/launch.h"

namespace ndk::schedule {

/// Where a thread stands along one axis.
struct AxisPlace {
  ir::Expr origin;    ///< The block's first item.
  ir::Expr position;  ///< The thread's place among the block's threads along this axis.
  ir::Expr group;     ///< The thread's first group of adjacent items, counted over the whole axis.
  /// Stand-ins for which of a thread's groups, and which item of that group: `jam` fills them in.
  ir::Expr round;
  ir::Expr lane;
};

/// Numbers the threads and blocks of a plan. The last axis goes fastest, unless the team does.
class ThreadMap {
 public:
  ThreadMap(Workspace& work, const Nest& nest, const GpuPlan& plan);

  const AxisPlace& operator[](std::size_t axis) const { return places_[axis]; }
  /// An item's place within the block's tile.
  ir::Expr local(std::size_t axis) const;
  ir::Expr thread() const { return thread_; }
  ir::Expr teamLane() const { return teamLane_; }
  /// How far apart in the block the lanes of a team are.
  int teamStride() const { return teamStride_; }

  /// `(thread / stride) % count`, as a variable that is defined ahead of the body.
  ir::Expr digit(std::string name, int stride, int count);

  /// Puts the definitions ahead of `body`, and sets the grid.
  Launch launch(ir::Block body);

 private:
  ir::Expr define(std::string name, ir::Expr value, std::optional<Interval> bounds);
  std::vector<ir::Expr> numberBlocks(const Nest& nest);

  Workspace& work_;
  const GpuPlan& plan_;
  ir::Block definitions_;
  std::vector<AxisPlace> places_;
  ir::Expr thread_;
  ir::Expr teamLane_;
  int teamStride_ = 1;
  std::array<ir::Expr, 3> grid_;
  /// Set if there may be more tiles than a grid can have blocks.
  std::optional<Dimension> tileLoop_;
};

}  // namespace ndk::schedule

#pragma once

#include <map>

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// The initial contents that an array is to get before a part runs.
struct Fill {
  ir::Expr value;
  ir::ArrayId copyOf = ir::ArrayId::None;
  ir::Expr overwritten;  ///< If set: where this holds, they are not needed.
};
using Fills = std::map<ir::ArrayId, Fill>;

/// One part at a time as a kernel of its own, with its facts, which the passes on stages can take.
class PartKernel {
 public:
  PartKernel(Workspace& whole, const Partition& partition);

  /// `part` must use no variable of the host. If a bound of its nest is not fixed for the launch,
  /// a fixed number of items step through the nest.
  void assign(const ir::Stmt& part, const Fills& fills);

  ir::Kernel kernel;
  safety::Facts facts;

 private:
  void takeNest(const ir::Stmt& nest);
  void strideOverAxes(ir::Block item);
  void describeArrays(const Fills& fills);

  Workspace& whole_;
};

}  // namespace ndk::middle

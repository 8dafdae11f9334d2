#include "compiler/plan/axis_order.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/traffic.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The weighted mean of how far out in memory the dims lie that `axis` indexes.
double depthOf(Workspace& work, const Traffic& traffic, Expr axis) {
  double sum = 0, total = 0;
  for (const Access& access : traffic.accesses()) {
    const Layout& layout = work.layoutOf(access.stmt->array);
    int depth = kMaxRank;
    for (std::size_t dim = 0; dim < layout.strides.size(); ++dim) {
      if (layout.strides[dim].is(0) || !mentions(access.stmt->indices[dim], axis)) continue;
      depth = std::min(depth, layout.depth[dim]);
    }
    if (depth == kMaxRank) continue;
    const double weight = access.weight * (access.isWrite() ? kScatteredWriteWeight : 1);
    sum += weight * depth;
    total += weight;
  }
  return total > 0 ? sum / total : kMaxRank;
}

}  // namespace

std::vector<Dimension> axesInMemoryOrder(Workspace& work, const Stage& stage) {
  if (stage.axes.size() < 2) return stage.axes;
  const Traffic traffic(work, stage);
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t k = 0; k < stage.axes.size(); ++k)
    order.emplace_back(-depthOf(work, traffic, stage.axes[k].index), k);
  std::ranges::sort(order);
  std::vector<Dimension> axes;
  for (const auto& [depth, k] : order) axes.push_back(stage.axes[k]);
  return axes;
}

Stage withoutUnitAxes(Workspace& work, Stage stage) {
  ExprMap zeros;
  std::erase_if(stage.axes, [&](const Dimension& axis) {
    if (axis.extent.is(1)) zeros[axis.index] = work.integer(0);
    return axis.extent.is(1);
  });
  substitute(stage.body, zeros);
  return stage;
}

}  // namespace ndk::middle

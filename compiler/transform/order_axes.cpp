#include "compiler/transform/order_axes.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "compiler/analysis/traffic.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A scattered write costs more than a scattered load, of which a few can be staged.
constexpr double kWriteWeight = 3.5;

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
    const double weight = access.weight * (access.isWrite() ? kWriteWeight : 1);
    sum += weight * depth;
    total += weight;
  }
  return total > 0 ? sum / total : kMaxRank;
}

}  // namespace

void orderAxes(Workspace& work, Stage& stage) {
  ExprMap fixed;
  std::erase_if(stage.axes, [&](const Dimension& axis) {
    if (axis.extent.is(1)) fixed[axis.index] = work.integer(0);
    return axis.extent.is(1);
  });
  substitute(stage.body, fixed);
  if (stage.axes.size() < 2) return;
  const Traffic traffic(work, stage);
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t k = 0; k < stage.axes.size(); ++k) {
    order.emplace_back(-depthOf(work, traffic, stage.axes[k].index), k);
  }
  std::ranges::sort(order);
  const std::vector<Dimension> before = std::exchange(stage.axes, {});
  for (const auto& [depth, k] : order) stage.axes.push_back(before[k]);
}

void orderFreeAxes(Workspace& work, Stage& stage) {
  if (stage.blockShape.empty()) orderAxes(work, stage);
}

}  // namespace ndk::middle

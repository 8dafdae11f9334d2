#include "compiler/plan/gpu/thin_axes.h"

#include <algorithm>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"
#include "compiler/plan/products.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isRemappedAlong(const Stmt& access, Expr axis) {
  return std::ranges::any_of(
      access.indices, [&](Expr index) { return index.op() == Op::Remap && mentions(index, axis); });
}

}  // namespace

bool isBetterAbsorbed(Workspace& work, const Stage& stage, std::size_t k) {
  const Dimension& axis = stage.axes[k];
  if (axis.extent.integer().value_or(0) < 2 || axis.extent.integer() > kMostThinGpuExtent)
    return false;
  Traffic traffic(work, stage);
  if (!isJammable(stage.body) || stage.body.size() > kMostAbsorbedStatements ||
      traffic.controlsLoop(axis.index))
    return false;
  const bool isLast = k + 1 == stage.axes.size();
  bool isContiguous = false, isTransposed = false, isReduced = false, hasEdge = false;
  for (const Access& access : traffic.heavy()) {
    const bool along = traffic.denseStride(access, axis.index) == 1;
    isContiguous |= along;
    isReduced |= along && !access.loops.empty() &&
                 traffic.denseStride(access, access.loops.back()->results[0]);
    hasEdge |= along && k > 0 && isRemappedAlong(*access.stmt, stage.axes[k - 1].index);
    isTransposed |= !along && k > 0 && traffic.moves(access, axis.index) &&
                    traffic.denseStride(access, stage.axes[k - 1].index) == 1;
  }
  return isReduced ||
         (isContiguous && stage.axes.size() > 1 && (!isLast || isTransposed || hasEdge));
}

bool isBetterMerged(Workspace& work, const Stage& stage) {
  if (stage.axes.size() < firstOwnAxis(stage) + 2) return false;
  const Dimension &last = stage.axes.back(), &outer = stage.axes[stage.axes.size() - 2];
  const std::int64_t extent = last.extent.integer().value_or(0);
  if (extent == 0 || extent > kMostMergedExtent) return false;
  Traffic traffic(work, stage);
  const std::vector<Access> heavy = traffic.heavy();
  const auto isProduct = [&](const Stmt& stmt) {
    return isLargeProduct(work, stage, traffic, stmt);
  };
  if (extent % naturalWidth(traffic, heavy, last.index) == 0 || traffic.controlsLoop(outer.index) ||
      std::ranges::any_of(stage.body, isProduct)) {
    return false;
  }
  return std::ranges::any_of(heavy, &Access::isWrite) &&
         std::ranges::all_of(heavy, [&](const Access& access) {
           return !access.isWrite() || isContiguousAcross(work, *access.stmt, outer, last);
         });
}

}  // namespace ndk::middle

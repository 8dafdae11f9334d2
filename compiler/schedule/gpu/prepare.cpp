#include "compiler/schedule/gpu/prepare.h"

#include <algorithm>

#include "compiler/schedule/gpu/plan.h"
#include "compiler/schedule/gpu/strip_loops.h"
#include "compiler/schedule/hoist_counter.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/predicate.h"
#include "compiler/schedule/products.h"
#include "compiler/schedule/specialise.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr std::int64_t kMaxAbsorbed = 4;
constexpr std::int64_t kMaxMergedWithDivision = 32;

/// Applies `change` to the axes other than a chunk.
template <class Change>
void withOwnAxes(Nest& nest, const Change& change) {
  std::vector<Dimension> own(nest.axes.begin() + (nest.isChunked ? 1 : 0), nest.axes.end());
  nest.axes.resize(nest.isChunked ? 1 : 0);
  change(own);
  nest.axes.insert(nest.axes.end(), own.begin(), own.end());
}

bool isRemappedAlong(const Stmt& access, Expr axis) {
  return std::ranges::any_of(
      access.indices, [&](Expr index) { return index.op() == Op::Remap && mentions(index, axis); });
}

/// True of a very short axis along which an array is contiguous, unless it can simply be merged
/// with the axis before it: one thread then reads those few elements better than several.
bool isBetterAbsorbed(Workspace& work, const Nest& nest, std::size_t k) {
  const Dimension& axis = nest.axes[k];
  if (axis.extent.integer().value_or(0) < 2 || axis.extent.integer() > kMaxAbsorbed) return false;
  Traffic traffic(work, nest);
  if (!isJammable(nest.body) || nest.body.size() > 128 || traffic.controlsLoop(axis.index))
    return false;
  const bool isLast = k + 1 == nest.axes.size();
  bool isContiguous = false, isTransposed = false, isReduced = false, hasEdge = false;
  for (const Stream& stream : traffic.heavy()) {
    const bool along = traffic.denseSlope(stream, axis.index) == 1;
    isContiguous |= along;
    isReduced |= along && !stream.loops.empty() &&
                 traffic.denseSlope(stream, stream.loops.back()->results[0]);
    hasEdge |= along && k > 0 && isRemappedAlong(*stream.access, nest.axes[k - 1].index);
    isTransposed |= !along && k > 0 && traffic.moves(stream, axis.index) &&
                    traffic.denseSlope(stream, nest.axes[k - 1].index) == 1;
  }
  return isReduced ||
         (isContiguous && nest.axes.size() > 1 && (!isLast || isTransposed || hasEdge));
}

/// A short last axis that fills no whole vectors wastes threads, which costs more than a division
/// by a constant.
bool isBetterMerged(Workspace& work, const Nest& nest) {
  if (nest.axes.size() < (nest.isChunked ? 3U : 2U)) return false;
  const Dimension &last = nest.axes.back(), &outer = nest.axes[nest.axes.size() - 2];
  const std::int64_t extent = last.extent.integer().value_or(0);
  if (extent == 0 || extent > kMaxMergedWithDivision) return false;
  Traffic traffic(work, nest);
  const std::vector<Stream> heavy = traffic.heavy();
  const auto isProduct = [&](const Stmt& stmt) {
    return isLargeProduct(work, nest, traffic, stmt);
  };
  if (extent % naturalWidth(traffic, heavy, last.index) == 0 || traffic.controlsLoop(outer.index) ||
      std::ranges::any_of(nest.body, isProduct)) {
    return false;
  }
  return std::ranges::any_of(heavy, &Stream::isWrite) &&
         std::ranges::all_of(heavy, [&](const Stream& stream) {
           return !stream.isWrite() || isContiguousAcross(work, *stream.access, outer, last);
         });
}

/// A team cannot share a loop under a branch, such as one after an early `return`.
void uncoverLoops(Workspace& work, Nest& nest) {
  const auto hidesLoop = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::If && contains({stmt}, StmtKind::For);
  };
  if (std::ranges::none_of(nest.body, hidesLoop)) return;
  Nest flat = nest;
  flattenBranchesRoundLoops(work, flat);
  if (std::ranges::any_of(flat.body, hidesLoop)) return;
  const std::size_t remarks = work.remarks.size();
  Traffic traffic(work, flat);
  const Team team = findTeam(work, flat, traffic);
  work.remarks.resize(remarks);
  if (!team.loops.empty() && team.isFastest) nest = std::move(flat);
}

void reshapeThinAxes(Workspace& work, Nest& nest) {
  for (std::size_t k = nest.axes.size(); k-- > (nest.isChunked ? 1U : 0U);) {
    if (isBetterAbsorbed(work, nest, k)) absorbAxis(work, nest, k);
  }
  while (isBetterMerged(work, nest)) mergeAxes(work, nest.axes, nest.axes.size() - 2, nest.body);
}

/// In a long filter, each round loads what a neighbouring item loaded the round before. The items
/// of a tile can share that only where several rounds are written out.
void stripSlidingLoops(Workspace& work, Nest& nest) {
  constexpr int kRounds = 8;
  Traffic traffic(work, nest);
  std::vector<Strip> strips;
  for (const Stream& stream : traffic.heavy()) {
    if (stream.isWrite() || stream.loops.empty()) continue;
    const Stmt& loop = *stream.loops.back();
    const Expr step = traffic.slope(stream, loop.results[0]);
    const auto slides = [&](const Dimension& axis) {
      return traffic.slope(stream, axis.index) == step;
    };
    if (!step || step.is(0) || std::ranges::none_of(nest.axes, slides)) continue;
    if (!isJammable(loop.body) || contains(loop.body, StmtKind::For) || loop.body.size() > 8)
      continue;
    if (work.assume.prefer(le(work.processors() * 2048, work.itemCount(nest.axes))) &&
        work.assume.prefer(le(kRounds, typicalTrips(work, nest.axes, loop)))) {
      strips.push_back({loop.results[0], kRounds});
    }
  }
  if (strips.empty()) return;
  stripLoops(work, strips, nest.body);
  tidy(work, nest.body);
}

/// If the stores start off a 16-byte boundary, moves the tiles so that they start on one, row by
/// row if need be, provided that this aligns the loads too.
void alignLastAxis(Workspace& work, Nest& nest) {
  if (nest.axes.empty() || !isJammable(nest.body) || contains(nest.body, StmtKind::For)) return;
  const Expr last = nest.axes.back().index, zero = work.integer(0);
  Traffic traffic(work, nest);
  const std::vector<Stream> heavy = traffic.heavy();
  const int width = naturalWidth(traffic, heavy, last);
  const auto store = std::ranges::find_if(heavy, [&](const Stream& stream) {
    return stream.isWrite() && traffic.denseSlope(stream, last) == 1;
  });
  if (store == heavy.end() || vectorWidth(work, traffic, heavy, last, zero) == width) return;
  const Expr start = substitute(store->offset, {{last, zero}});
  if (mentionsAny(start, declaredIn(nest.body))) return;
  const SplitIndex parts = work.algebra.split(start);
  const bool isSameInEachRow = work.isMultiple(parts.base, width);
  const bool hasLongRows = work.assume.prefer(le(16 * width, nest.axes.back().extent));
  // A load that runs along another axis is better staged, which shifted tiles would rule out.
  const bool isTransposed = std::ranges::any_of(heavy, [&](const Stream& stream) {
    return traffic.slope(stream, last) && traffic.moves(stream, last) &&
           !traffic.denseSlope(stream, last);
  });
  if (tuned(work, nest, "shift", hasLongRows && !isTransposed ? 1 : 0) == 0) return;
  const Expr shift =
      (isSameInEachRow ? work.integer(parts.constant) : work.algebra.canonical(start)) &
      (width - 1);
  Nest padded = nest;
  if (!padLastAxis(work, padded, shift, width)) return;
  Traffic after(work, padded);
  if (vectorWidth(work, after, after.heavy(), last, zero) != width) return;
  work.remark(store->access->site, "tiles are shifted so that this starts on a 16-byte boundary");
  nest = std::move(padded);
}

}  // namespace

void prepareForGpu(Workspace& work, Nest& nest) {
  expandOwnUpdates(work, nest);
  tidy(work, nest.body);
  if (!nest.blockShape.empty()) return;
  if (!work.assume.isInformed()) {
    return withOwnAxes(nest,
                       [&](std::vector<Dimension>& axes) { mergeAllAxes(work, axes, nest.body); });
  }
  flattenBranches(work, nest);
  uncoverLoops(work, nest);
  hoistCounter(work, nest);
  withOwnAxes(nest, [&](std::vector<Dimension>& axes) { mergeFreeAxes(work, axes, nest.body); });
  if (!contains(nest.body, StmtKind::Atomic)) reshapeThinAxes(work, nest);
  stripSlidingLoops(work, nest);
  alignLastAxis(work, nest);
}

}  // namespace ndk::schedule

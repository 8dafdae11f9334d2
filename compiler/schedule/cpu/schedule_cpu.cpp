#include <algorithm>

#include "compiler/schedule/accumulations.h"
#include "compiler/schedule/cpu/narrow_values.h"
#include "compiler/schedule/cpu/places.h"
#include "compiler/schedule/cpu/prefetch.h"
#include "compiler/schedule/cpu/stores.h"
#include "compiler/schedule/cpu/vectors.h"
#include "compiler/schedule/dither.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/long_sums.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/reshape.h"
#include "compiler/schedule/specialise.h"
#include "compiler/schedule/targets.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// A running sum of this many terms is still accurate, and is enough work for a task.
constexpr std::int64_t kChunk = 1 << 15;
/// A walk down columns has wide tasks, and so few. It is cut to give about this many partial sums.
constexpr std::int64_t kPartialSums = 1 << 16;
constexpr std::int64_t kRowsPerChunk = 256;

/// The lanes of vectors share the terms, unless the kernel is strict.
bool isLongForOneTask(Workspace& work, Expr terms) {
  const int lanes = work.request.kernel.attributes.strict ? 1 : 32;
  return work.assume.prefer(lt(lanes * kChunk, terms));
}

bool sumsFloats(const Stmt& loop) {
  return std::ranges::any_of(assignedBy(loop),
                             [](Expr sum) { return partOf(sum.type()) == Type::Float32; });
}

std::optional<Cut> chooseCut(Workspace& work, const Nest& nest) {
  for (std::size_t at = 0; at < nest.body.size(); ++at) {
    const Stmt& loop = nest.body[at];
    if (!canCut(work, nest, at)) continue;
    const Expr total = typicalWork(work, nest.axes, {loop});
    const bool isUnknown =
        !work.assume.isInformed() && !work.assume.isSmall() && nest.purpose.empty();
    const bool needsAccuracy = loop.acrossItems ? isUnknown || isLongForOneTask(work, total)
                                                : sumsFloats(loop) && isLongForOneTask(work, total);
    const bool needsTasks = work.assume.prefer(lt(2 * kChunk, total)) &&
                            work.assume.prefer(lt(work.itemCount(nest.axes), 64));
    if (!needsAccuracy && !needsTasks) {
      const Expr items = max(work.itemCount(nest.axes), 1), trips = tripsOf(work, loop);
      const Expr chunks = min(trips / work.tuned("chunk", kRowsPerChunk), kPartialSums / items);
      if (work.assume.isInformed() && nest.purpose.empty() && walksDownColumns(work, nest, loop) &&
          work.assume.prefer(lt(1, chunks))) {
        return Cut{at, loop.results[0], max(chunks, 1)};
      }
      continue;
    }
    const Stmt* inner = soleInnerLoop(work, loop);
    const bool cutsInner = inner != nullptr && inner->acrossItems &&
                           work.assume.prefer(lt(tripsOf(work, loop) * kChunk, total));
    const Stmt& chosen = cutsInner ? *inner : loop;
    const Expr length = cutsInner ? tripsOf(work, chosen) : total;
    return Cut{at, chosen.results[0], max(length / work.tuned("chunk", kChunk), 1)};
  }
  return std::nullopt;
}

/// True if the items of the axis before the last take turns along some array, as the parts of a
/// point do.
bool interleavesRows(Workspace& work, const Nest& nest) {
  Traffic traffic(work, nest);
  return std::ranges::any_of(traffic.heavy(), [&](const Stream& stream) {
    return traffic.denseSlope(stream, rowAxisOf(nest)->index) == 1 &&
           traffic.denseSlope(stream, nest.axes.back().index) > 1;
  });
}

void absorbThinAxes(Workspace& work, Nest& nest) {
  const auto isThin = [&](const Dimension* axis) {
    return axis != nullptr && axis->extent.integer().value_or(8) < 8 && isJammable(nest.body) &&
           nest.body.size() < 64;
  };
  while (nest.axes.size() > 1 && isThin(&nest.axes.back()))
    absorbAxis(work, nest, nest.axes.size() - 1);
  if (isThin(rowAxisOf(nest)) && interleavesRows(work, nest))
    absorbAxis(work, nest, nest.axes.size() - 2);
}

/// Numbers the tiles, last axis fastest, and gives the rows and columns of the task's own.
std::pair<Span, Span> placeTask(Workspace& work, const Nest& nest, const CpuPlan& plan,
                                Launch& launch) {
  Expr rest = launch.task;
  std::size_t left = nest.axes.size();
  const auto nextSpan = [&](Expr length) {
    const Dimension& axis = nest.axes[--left];
    const Expr count = ceilDiv(axis.extent, length);
    launch.grid[0] = launch.grid[0] * count;
    const Expr begin = (left == 0 ? rest : rest % count) * length;
    rest = rest / count;
    return Span{axis.index, begin, length.is(1) ? begin + 1 : min(begin + length, axis.extent),
                axis.extent};
  };
  const Span columns = nextSpan(work.integer(plan.columns));
  Span rows{work.newIndex("row"), work.integer(0), work.integer(1)};
  if (rowAxisOf(nest) != nullptr && plan.kind != CpuPlan::Kind::Counting) {
    const Expr fitting = plan.columns / max(nest.axes.back().extent, 1) / plan.jammedRows;
    rows = nextSpan(plan.rows > 0 ? work.integer(plan.rows) : max(fitting, 1) * plan.jammedRows);
  }
  while (left > 0) {
    const Span outer = nextSpan(work.integer(1));
    launch.body.push_back(makeLet(outer.index, outer.begin));
  }
  return {rows, columns};
}

}  // namespace

std::vector<Nest> splitForCpu(Workspace& work, Nest nest) {
  const std::optional<Cut> cut = chooseCut(work, nest);
  auto [start, rest] = cut ? cutLoop(work, nest, *cut) : AroundChunks{};
  std::vector<Nest> nests;
  if (start) nests.push_back(std::move(*start));
  nests.push_back(std::move(nest));
  if (rest) nests.push_back(std::move(*rest));
  return nests;
}

Launch lowerForCpu(Workspace& work, Nest nest) {
  expandOwnUpdates(work, nest);
  makeAccumulationsAtomic(work, nest.body);
  if (!nest.isChunked) mergeFreeAxes(work, nest.axes, nest.body);
  absorbThinAxes(work, nest);
  joinStores(work, nest.body);
  tidy(work, nest.body);
  Launch launch{.when = nest.when, .task = work.newIndex("task")};
  launch.work = work.itemCount(nest.axes) * typicalWork(work, nest.axes, nest.body) *
                std::max(operationsIn(nest.body) / 8, 1);
  launch.grid[0] = work.integer(1);
  const bool sumsInBlocks = hasLongSums(work, nest, [](const Stmt&) { return 1; });
  if (nest.axes.empty()) {
    vectoriseLoops(work, nest);
    launch.body = std::move(nest.body);
  } else {
    const std::optional<CpuPlan> counting = planCounter(work, nest);
    const CpuPlan plan = counting ? *counting : planForCpu(work, nest);
    describe(work, nest, plan);
    if (plan.vectors > 0) unmarkLoops(nest.body);
    if (plan.vectors == 0) vectoriseLoops(work, nest);
    const auto [rows, columns] = placeTask(work, nest, plan, launch);
    append(launch.body, counting ? runCountingTile(work, plan, nest.body, columns)
                                 : runTile(work, plan, std::move(nest.body), rows, columns));
  }
  tidy(work, launch.body);
  ditherAtomics(work, work.longAtomicSums, launch.task, launch.body);
  narrowValues(work, launch.body);
  addPrefetches(work, launch.body);
  if (sumsInBlocks) sumInBlocks(work, launch.body);
  return launch;
}

}  // namespace ndk::schedule

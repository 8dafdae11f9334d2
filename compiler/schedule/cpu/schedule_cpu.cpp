#include "compiler/schedule/cpu/schedule_cpu.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/schedule/accumulations.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/reshape.h"
#include "compiler/schedule/specialise.h"
#include "compiler/schedule/traffic.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// A running sum of this many terms is still accurate, and is enough work for a task.
constexpr std::int64_t kChunk = 1 << 15;
constexpr int kItemsPerTask = 2048;
constexpr int kInterleaved = 16;

std::optional<Cut> chooseCut(Workspace& work, const Nest& nest) {
  for (std::size_t at = 0; at < nest.body.size(); ++at) {
    const Stmt& loop = nest.body[at];
    if (!canCut(work, nest, at)) continue;
    const Expr total = typicalWork(work, nest.axes, {loop});
    const bool isUnknown =
        !work.assume.isInformed() && !work.assume.isSmall() && nest.purpose.empty();
    const bool needsAccuracy =
        loop.acrossItems && (isUnknown || work.assume.prefer(lt(32 * kChunk, total)));
    const bool needsTasks = work.assume.prefer(lt(2 * kChunk, total)) &&
                            work.assume.prefer(lt(work.itemCount(nest.axes), 64));
    if (!needsAccuracy && !needsTasks) continue;
    const Stmt* inner = soleInnerLoop(work, loop);
    const bool cutsInner = inner != nullptr && inner->acrossItems &&
                           work.assume.prefer(lt(tripsOf(work, loop) * kChunk, total));
    const Stmt& chosen = cutsInner ? *inner : loop;
    const Expr length = cutsInner ? tripsOf(work, chosen) : total;
    return Cut{at, chosen.results[0], max(length / kChunk, 1)};
  }
  return std::nullopt;
}

/// Several items go through their loops together when that makes them read memory side by side.
bool gainsFromInterleaving(Workspace& work, const Nest& nest) {
  if (nest.axes.size() < (nest.isChunked ? 2U : 1U) || !work.assume.isInformed()) return false;
  if (!contains(nest.body, StmtKind::For) || !isJammable(nest.body)) return false;
  Traffic traffic(work, nest);
  const Expr axis = nest.axes.back().index;
  return !traffic.controlsLoop(axis) &&
         std::ranges::all_of(traffic.heavy(), [&](const Stream& stream) {
           return !traffic.moves(stream, axis) || traffic.denseSlope(stream, axis) == 1;
         });
}

void allowReordering(Workspace& work, Block& body) {
  forEachStmt(body, [&](Stmt& loop) {
    if (loop.kind != StmtKind::For || !loop.reorder) return;
    const LoopFacts facts = examineLoop(work, loop);
    if (!facts.isParallel()) return;
    forEachStmt(loop.body, [&](Stmt& stmt) {
      const auto sum = std::ranges::find(facts.accumulators, stmt.target, &Accumulator::variable);
      if (sum == facts.accumulators.end()) return;
      stmt = makeUpdate(stmt.target, sum->combine, updateOf(stmt)->operand);
      stmt.reorder = true;
    });
  });
}

Block runOfItems(Workspace& work, const Nest& nest, Expr first, int length, bool interleaves) {
  const Dimension& axis = nest.axes.back();
  const Expr end = min(first + length, axis.extent);
  Block singly{makeFor(axis.index, first, end, work.integer(1), nest.body)};
  if (!interleaves) return singly;
  const Expr lane = work.newIndex("lane");
  const Block together = freshCopy(work.context, nest.body, {{axis.index, first + lane}});
  return {makeIf(le(first + length, axis.extent), jam(work, together, lane, length),
                 std::move(singly))};
}

}  // namespace

std::vector<Nest> splitForCpu(Workspace& work, Nest nest) {
  const std::optional<Cut> cut = chooseCut(work, nest);
  std::optional<Nest> rest = cut ? cutLoop(work, nest, *cut) : std::nullopt;
  std::vector<Nest> nests{std::move(nest)};
  if (rest) nests.push_back(std::move(*rest));
  return nests;
}

Launch lowerForCpu(Workspace& work, Nest nest) {
  expandOwnUpdates(work, nest);
  makeAccumulationsAtomic(work, nest.body);
  if (!nest.isChunked) mergeFreeAxes(work, nest.axes, nest.body);
  while (nest.axes.size() > 1 && nest.axes.back().extent.integer().value_or(8) < 8 &&
         isJammable(nest.body) && nest.body.size() < 64) {
    absorbAxis(work, nest, nest.axes.size() - 1);
  }
  allowReordering(work, nest.body);
  Launch launch{.when = nest.when, .task = work.newIndex("task")};
  launch.work = work.itemCount(nest.axes) * typicalWork(work, nest.axes, nest.body) *
                static_cast<std::int64_t>(std::max<std::size_t>(nest.body.size() / 4, 1));
  launch.grid[0] = work.integer(1);
  if (nest.axes.empty()) {
    launch.body = std::move(nest.body);
    return launch;
  }
  const bool interleaves = gainsFromInterleaving(work, nest);
  const bool isLong = contains(nest.body, StmtKind::For) || contains(nest.body, StmtKind::Loop);
  const int length = isLong ? kInterleaved : kItemsPerTask;
  const int run = isLong && !interleaves ? 1 : length;
  if (nest.purpose.empty()) {
    work.remark(SiteId::None,
                fmt::format("a task is {} item{} along {}{}", run, run == 1 ? "" : "s",
                            nest.axes.back().index.name(),
                            interleaves ? ", which go through their loops together" : ""));
  }
  Expr rest = launch.task;
  const auto nextDigit = [&](Expr count, bool isLast) {
    launch.grid[0] = launch.grid[0] * count;
    const Expr digit = isLast ? rest : rest % count;
    rest = rest / count;
    return digit;
  };
  const Expr first = nextDigit(ceilDiv(nest.axes.back().extent, run), nest.axes.size() == 1) * run;
  for (std::size_t k = nest.axes.size() - 1; k-- > 0;) {
    launch.body.push_back(makeLet(nest.axes[k].index, nextDigit(nest.axes[k].extent, k == 0)));
  }
  append(launch.body, runOfItems(work, nest, first, run, interleaves));
  tidy(work, launch.body);
  return launch;
}

}  // namespace ndk::schedule

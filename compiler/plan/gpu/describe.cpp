#include "compiler/plan/gpu/describe.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/scans.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/gpu/width.h"

namespace ndk::middle {
namespace {

using namespace ir;

Remark describeTile(const Dimension& axis, const AxisTile& tile) {
  Remark remark{Remark::Along, SiteId::None, axis.index.name(), tile.threads};
  if (tile.adjacent > 1)
    remark.parts.push_back({.kind = Remark::AdjacentItems, .count = tile.adjacent});
  if (tile.repeat > 1) remark.parts.push_back({.kind = Remark::Repeats, .count = tile.repeat});
  return remark;
}

void describeGroup(Workspace& work, const Stage& stage, const ReductionGroup& group) {
  const LoopsByInduction loops = loopsIn(stage);
  for (const SharedLoop& shared : group.loops) {
    Remark remark{Remark::SharedLoop, loops.at(shared.induction)->site, shared.induction.name(),
                  group.lanes};
    if (shared.adjacent > 1)
      remark.parts.push_back({.kind = Remark::AdjacentIterations, .count = shared.adjacent});
    if (shared.packetsInRegisters > 0) remark.parts.push_back({Remark::InRegisters});
    work.remark(std::move(remark));
  }
}

/// Says why neighbouring items do not share 16-byte accesses, where an edit could change that.
void describeObstacle(Workspace& work, const Stage& stage, const GpuSchedule& schedule) {
  if (stage.axes.empty() || schedule.tiles.back().adjacent > 1 || schedule.isCooperative()) return;
  if (!work.assume.isInformed() || !stage.blockShape.empty()) return;
  Traffic traffic(work, stage);
  const Expr last = stage.axes.back().index;
  const auto report = [&](Remark::Kind reason) {
    work.remark({.kind = Remark::NotWidened, .parts = {{reason}}});
  };
  if (contains(stage.body, StmtKind::Loop) || contains(stage.body, StmtKind::Scope)) {
    report(Remark::DivergentExits);
  } else if (contains(stage.body, StmtKind::Allocate)) {
    report(Remark::IndexedLocal);
  } else if (traffic.controlsLoop(last)) {
    report(Remark::RaggedLoop);
  } else if (naturalWidth(traffic, traffic.heavy(), last) > 1 && schedule.tiles.back().repeat > 1) {
    const auto isIrregular = [&](const Access& access) { return !traffic.strideOf(access, last); };
    if (std::ranges::any_of(traffic.heavy(), isIrregular)) return report(Remark::IrregularIndex);
    report(Remark::UnalignedRows);
  }
}

/// Says what is bound to be slow. It looks at this very call, and so must decide nothing.
void describeSlowParts(Workspace& work, const Stage& stage, const GpuSchedule& schedule) {
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate)
      work.remark({Remark::LocalMemory, stmt.site, work[stmt.array].name});
  });
  const auto threads = work.assume.valueInCall(work.itemCount(stage.axes) * schedule.group.lanes);
  const auto enough = work.assume.valueInCall(workToReach(work, Occupancy::Busy));
  if (!threads || !enough || *threads * kFewThreadsShare > *enough) return;
  const auto isLong = [&](const Stmt& stmt) {
    return work.assume.valueInCall(typicalWork(work, stage.axes, {stmt})) >=
           std::int64_t{kLongWorkOfThread} * schedule.group.lanes;
  };
  for (const Stmt& stmt : stage.body) {
    if (!hasLoop({stmt}) || !isLong(stmt)) continue;
    anyStmt(stmt, [&](const Stmt& loop) {
      // A loop with a barrier is not the user's, but one that moves tiles for it.
      const bool isInOrder =
          loop.kind == StmtKind::For && !loop.isScan && !contains(loop.body, StmtKind::Barrier);
      const Obstacle obstacle =
          isInOrder ? work.asTrial([&] { return obstacleToScan(work, loop); }) : Obstacle();
      if (obstacle)
        work.remark(
            {Remark::FewThreads, loop.site, {}, *threads / schedule.group.lanes, {*obstacle}});
      return obstacle.has_value();
    });
  }
}

}  // namespace

void describe(Workspace& work, const Stage& stage, const GpuSchedule& schedule) {
  Remark block{.kind = Remark::Block,
               .subject = stage.subject,
               .count = schedule.threads(),
               .role = stage.role};
  for (std::size_t k = 0; k < stage.axes.size(); ++k)
    block.parts.push_back(describeTile(stage.axes[k], schedule.tiles[k]));
  if (schedule.group.lanes > 1)
    block.parts.push_back({.kind = Remark::ThreadsPerItem, .count = schedule.group.lanes});
  work.remark(std::move(block));
  describeSlowParts(work, stage, schedule);
  if (!stage.isMain()) return;
  describeGroup(work, stage, schedule.group);
  const LoopsByInduction loops = loopsIn(stage);
  for (const Strip& strip : schedule.strips) {
    work.remark({Remark::StripMined, loops.at(strip.induction)->site, {}, strip.iterations});
  }
  describeObstacle(work, stage, schedule);
}

}  // namespace ndk::middle

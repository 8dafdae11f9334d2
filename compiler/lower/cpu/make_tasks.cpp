#include "compiler/lower/cpu/make_tasks.h"

#include <utility>

#include "compiler/lower/common/launch.h"
#include "compiler/lower/cpu/task_scan.h"
#include "compiler/lower/cpu/tile.h"
#include "compiler/plan/cpu/plan.h"
#include "compiler/plan/cpu/schedule.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Numbers the tiles, last axis fastest, and gives the rows and columns of the task's own.
std::pair<Span, Span> placeTask(Workspace& work, const Stage& stage, const CpuSchedule& schedule,
                                Launch& launch) {
  Expr rest = launch.task;
  std::size_t left = stage.axes.size();
  const auto nextSpan = [&](Expr length) {
    const Dimension& axis = stage.axes[--left];
    const Expr count = ceilDiv(axis.extent, length);
    launch.grid[0] = launch.grid[0] * count;
    const Expr begin = (left == 0 ? rest : rest % count) * length;
    rest = rest / count;
    return Span{axis.index, begin, length.is(1) ? begin + 1 : min(begin + length, axis.extent),
                axis.extent};
  };
  const Span columns = nextSpan(work.integer(schedule.columns));
  Span rows{work.newIndex("row"), work.integer(0), work.integer(1)};
  if (rowAxisOf(stage) != nullptr && schedule.kind != CpuSchedule::Kind::Counting) {
    const Expr fitting = schedule.columns / max(stage.axes.back().extent, 1) / schedule.jammedRows;
    rows = nextSpan(schedule.rows > 0 ? work.integer(schedule.rows)
                                      : max(fitting, 1) * schedule.jammedRows);
  }
  while (left > 0) {
    const Span outer = nextSpan(work.integer(1));
    launch.stage.body.push_back(makeLet(outer.index, outer.begin));
  }
  return {rows, columns};
}

}  // namespace

void makeTasks(Workspace& work, CpuLaunch& launch) {
  Stage& stage = launch.stage;
  const CpuSchedule& schedule = launch.schedule;
  launch.grid[0] = work.integer(1);
  if (!stage.axes.empty()) {
    Block item = std::exchange(stage.body, {});
    const auto [rows, columns] = placeTask(work, stage, schedule, launch);
    append(stage.body, schedule.kind == CpuSchedule::Kind::Counting
                           ? runCountingTile(work, schedule, item, columns)
                           : runTile(work, schedule, std::move(item), rows, columns));
  }
  stage.axes = {{launch.task, launch.grid[0]}};
}

}  // namespace ndk::middle

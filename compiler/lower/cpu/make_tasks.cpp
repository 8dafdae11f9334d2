#include "compiler/lower/cpu/make_tasks.h"

#include <algorithm>
#include <utility>

#include "compiler/lower/cpu/builders.h"
#include "compiler/lower/cpu/task_scan.h"
#include "compiler/lower/cpu/tile.h"
#include "compiler/transform/hoist_counter.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Numbers the tiles, last axis fastest, and gives the rows and columns of the task's own. It
/// appends the indices of the other axes to the body.
std::pair<Span, Span> placeTask(Workspace& work, CpuLaunch& launch) {
  Stage& stage = launch.stage;
  const CpuSchedule& schedule = launch.schedule;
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
  if (schedule.rowAxis) {
    std::swap(*std::ranges::find(stage.axes, schedule.rowAxis, &Dimension::index),
              stage.axes[left - 1]);
    const Expr fitting = schedule.columns / max(stage.axes.back().extent, 1) / schedule.jammedRows;
    rows = nextSpan(schedule.rows > 0 ? work.integer(schedule.rows)
                                      : max(fitting, 1) * schedule.jammedRows);
  }
  while (left > 0) {
    const Span outer = nextSpan(work.integer(1));
    stage.body.push_back(makeLet(outer.index, outer.begin));
  }
  return {rows, columns};
}

}  // namespace

void makeTasks(Workspace& work, CpuLaunch& launch) {
  Stage& stage = launch.stage;
  const CpuSchedule& schedule = launch.schedule;
  const bool isCounting = schedule.kind == CpuSchedule::Kind::Counting;
  if (isCounting) hoistCounter(work, stage);
  launch.grid[0] = work.integer(1);
  if (!stage.axes.empty()) {
    Block item = std::exchange(stage.body, {});
    const auto [rows, columns] = placeTask(work, launch);
    append(stage.body, isCounting ? runCountingTile(work, schedule, item, columns)
                                  : runTile(work, schedule, std::move(item), rows, columns));
  }
  stage.axes = {{launch.task, launch.grid[0]}};
}

}  // namespace ndk::middle

#include "compiler/plan/gpu/schedule.h"

#include <fmt/format.h>

namespace ndk::middle {

using namespace ir;

int GpuSchedule::threads() const {
  int count = team.lanes;
  for (const AxisTile& tile : tiles) count *= tile.threads;
  return count;
}

int tuned(const Workspace& work, const Stage& stage, std::string_view name, int choice) {
  return stage.isMain() ? work.tuned(name, choice) : choice;
}

std::string printSchedule(const GpuSchedule& schedule) {
  std::string text =
      fmt::format("schedule threads={} lanes={}\n", schedule.threads(), schedule.team.lanes);
  for (const AxisTile& tile : schedule.tiles)
    text += fmt::format("  tile threads={} adjacent={} repeat={}\n", tile.threads, tile.adjacent,
                        tile.repeat);
  return text;
}

LoopsByCounter loopsIn(const Stage& stage) {
  LoopsByCounter loops;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::For) loops[stmt.results[0]] = &stmt;
  });
  return loops;
}

}  // namespace ndk::middle

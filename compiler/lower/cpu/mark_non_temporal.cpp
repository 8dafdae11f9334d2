#include "compiler/lower/cpu/mark_non_temporal.h"

#include <algorithm>

namespace ndk::middle {

using namespace ir;

void markNonTemporal(Workspace& work, CpuLaunch& launch) {
  forEachStmt(launch.stage.body, [&](Stmt& stmt) {
    const auto names = [&](const CpuSchedule::Store& store) {
      return store.array == stmt.array && store.indices == stmt.indices;
    };
    if (stmt.kind != StmtKind::Store || std::ranges::none_of(launch.schedule.nonTemporal, names))
      return;
    stmt.isNonTemporal = true;
    work.remark({Remark::NonTemporalStore, stmt.site});
  });
}

}  // namespace ndk::middle

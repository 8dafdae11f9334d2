#include "compiler/lower/gpu/lower_collectives.h"

#include "compiler/lower/gpu/group_reduce.h"
#include "compiler/lower/gpu/group_scan.h"

namespace ndk::middle {

using namespace ir;

void lowerCollectives(Workspace& work, GpuLaunch& launch) {
  Block& body = launch.stage.body;
  expandStmts(body, [](Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::CooperativeCopy) return append(out, std::move(stmt.body));
    out.push_back(std::move(stmt));
  });
  if (launch.schedule.group.lanes > 1) combineSums(work, launch.schedule, *launch.map, body);
  if (launch.schedule.scansCounter) scanCounter(work, launch.schedule, *launch.map, body);
}

}  // namespace ndk::middle

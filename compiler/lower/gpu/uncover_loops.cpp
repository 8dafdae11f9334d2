#include "compiler/lower/gpu/uncover_loops.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/transform/if_convert.h"

namespace ndk::middle {

using namespace ir;

void uncoverLoops(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  const auto hidesLoop = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::If && anyStmt(stmt, [](const Stmt& inner) {
             return inner.kind == StmtKind::For && !(inner.usualTrips && inner.usualTrips.is(1));
           });
  };
  if (std::ranges::none_of(stage.body, hidesLoop)) return;
  Stage converted = stage;
  ifConvertAroundLoops(work, converted);
  if (std::ranges::none_of(converted.body, hidesLoop) && wantsInnermostGroup(work, converted))
    stage = std::move(converted);
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/uncover_loops.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/transform/if_convert.h"

namespace ndk::middle {

using namespace ir;

void uncoverLoops(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  const auto hidesLoop = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::If && contains({stmt}, StmtKind::For);
  };
  if (std::ranges::none_of(stage.body, hidesLoop)) return;
  Stage flat = stage;
  ifConvertAroundLoops(work, flat);
  if (std::ranges::any_of(flat.body, hidesLoop)) return;
  Traffic traffic(work, flat);
  const Team team = work.asTrial([&] { return findTeam(work, flat, traffic); });
  if (!team.loops.empty() && team.isFastest) stage = std::move(flat);
}

}  // namespace ndk::middle

#include "compiler/transform/materialise_fills.h"

#include <algorithm>

#include "compiler/transform/array_stages.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool touches(const Stage& stage, ArrayId array) {
  return anyStmt(stage.body,
                 [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; });
}

}  // namespace

void materialiseFills(Workspace& work, Program& program) {
  const std::vector<Stage*> stages = computingStagesOf(program);
  std::vector<Stage> fills;
  for (std::size_t k = 0; k < program.overwritten.size(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!hasInitialContents(work[id]) || work.assume.require(program.overwritten[k])) continue;
    const auto first =
        std::ranges::find_if(stages, [&](const Stage* stage) { return touches(*stage, id); });
    const bool mayFold = work[id].initial && work.steps.empty() && first != stages.end();
    if (mayFold && startFromInitialValue(work, **first, id)) continue;
    fills.push_back(initialising(work, id));
    if (!program.overwritten[k].is(0)) fills.back().when = ~program.overwritten[k];
    simplify(work, fills.back().body);
    orderAxes(work, fills.back());
  }
  addPrologue(program, fills);
}

}  // namespace ndk::middle

#include "compiler/lower/gpu/split_tail.h"

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {

using namespace ir;

std::vector<Stage> splitOffTail(Workspace& work, Stage stage) {
  constexpr int kItemsPerBlock = kCounterItems * kBlockThreads;
  if (stage.axes.size() != 1 || !isTunable(work, stage) ||
      !contains(stage.body, StmtKind::Atomic) ||
      work.isMultiple(stage.axes[0].extent, kItemsPerBlock)) {
    return {std::move(stage)};
  }
  const auto [index, extent] = stage.axes[0];
  const Expr whole = extent / kItemsPerBlock * kItemsPerBlock;
  stage.axes[0].extent = whole;
  Stage tail{{{index, extent - whole}},
             freshCopy(work.context, stage.body, {{index, whole + index}}),
             stage.when,
             Role::Tail};
  return {std::move(tail), std::move(stage)};
}

}  // namespace ndk::middle

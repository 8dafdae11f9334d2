#include "compiler/transform/parallelise_loops.h"

#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/transform/simplify.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {

using namespace ir;

bool promoteLoop(Workspace& work, Stage& stage) {
  if (stage.body.empty() || stage.axes.size() >= kMaxRank) return false;
  const Stmt& loop = stage.body.back();
  if (loop.kind != StmtKind::For || loop.isOverItems() || !hasFixedBounds(loop)) return false;
  if (needsFetch(work.request, tripsOf(work, loop))) return false;
  Block before = slice(stage.body, 0, stage.body.size() - 1);
  const bool isCheap = !hasLoop(before);
  if (!isCheap || isObservable(before) || !isRepeatable(before, loop)) return false;
  const LoopFacts facts = examineLoop(work, loop);
  if (!facts.isParallel() || !facts.reducers.empty()) return false;

  const Expr begin = loop.operands[0], induction = loop.results[0];
  const Dimension axis{work.newIndex(induction.name()), tripsOf(work, loop)};
  work.remark({Remark::LoopAsAxis, loop.site});
  append(before, loop.body);
  substitute(before, {{induction, begin + axis.index}});
  stage.body = std::move(before);
  stage.axes.push_back(axis);
  simplify(work, stage.body);
  return true;
}

void paralleliseLoops(Workspace& work, Stage& stage) {
  while (stage.blockShape.empty() && promoteLoop(work, stage)) {
  }
}

}  // namespace ndk::middle

#include "compiler/transform/split_reductions.h"

#include <span>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/plan/reductions.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/fission.h"
#include "compiler/transform/hide_overflows.h"
#include "compiler/transform/partials.h"
#include "compiler/transform/simplify.h"
#include "compiler/variant/device_scalars.h"
#include "compiler/variant/host_variables.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The stages to be launched around the chunks.
struct AroundChunks {
  std::optional<Stage> before;
  std::optional<Stage> after;
};

/// Leaves in `stage` the work of one chunk.
AroundChunks splitLoop(Workspace& work, Stage& stage, const Split& split) {
  AroundChunks around;
  auto [before, once] = repeatableStart(work, stage, split.statement);
  around.before = std::move(once);
  const Block after = slice(stage.body, split.statement + 1, stage.body.size());
  Block loop{stage.body[split.statement]};
  const std::vector<Reducer> reducers = examineLoop(work, loop[0]).reducers;
  Stage rest{stage.axes, before, stage.when, Role::CombineChunks};

  Dimension chunk{work.newIndex("chunk"), {}};
  forEachStmt(loop, [&](Stmt& stmt) {
    if (stmt.kind != StmtKind::For || stmt.results[0] != split.induction) return;
    work.remark({split.isPerIteration ? Remark::LoopAsAxis : Remark::SplitReduction, stmt.site,
                 split.induction.name()});
    chunk.extent =
        split.isPerIteration ? split.chunks : restrictToChunk(work, stmt, split, chunk.index);
  });
  if (split.isPerIteration)
    loop = freshCopy(work.context, loop[0].body,
                     {{split.induction, loop[0].operands[0] + chunk.index}});
  stage.axes.insert(split.isPerIteration ? stage.axes.end() : stage.axes.begin(), chunk);
  stage.isChunked = !split.isPerIteration;
  Partials partials = makePartials(work, reducers, stage.axes, "partial", PartialHome::OldVariable);
  stage.body = before;
  append(stage.body, std::move(partials.start));
  append(stage.body, std::move(loop));
  append(stage.body, std::move(partials.store));
  simplify(work, stage.body);

  rest.body.push_back(loopOverItems(chunk, std::move(partials.combine)));
  append(rest.body, after);
  rest.body = freshCopy(work.context, rest.body);
  simplify(work, rest.body);
  if (isObservable(rest.body)) around.after = std::move(rest);
  return around;
}

}  // namespace

Expr restrictToChunk(Workspace& work, Stmt& loop, const Split& split, Expr index) {
  const Expr begin = loop.operands[0];
  const Expr trips = tripsOf(work, loop);
  // The count rests on an estimate of the work, which overflows if inner loops have huge bounds.
  const Expr chunks = withoutOverflows(work, split.chunks);
  const Expr length = ceilDiv(trips, chunks * split.unit) * split.unit;
  loop.operands[0] = begin + index * length;
  const Expr own = work.algebra.canonical(max(min(length, trips - index * length), 0));
  work.chunkLengths.insert(own);
  loop.operands[1] = loop.operands[0] + own;
  // If the host cannot tell how many chunks have any iterations, it launches them all.
  const Expr used = ceilDiv(trips, length);
  // The bound changes nothing, but tells how large the count is over a loop of launches.
  if (!needsFetch(work.request, used)) return usesHostVariable(used) ? min(used, chunks) : used;
  return needsFetch(work.request, trips) ? chunks : min(chunks, max(trips, 1));
}

std::vector<Stage> splitReductions(Workspace& work, Stage stage, SplitChooser choose, int most) {
  const std::optional<Split> split = most > 0 ? choose(work, stage) : std::nullopt;
  if (!split) return {std::move(stage)};
  auto [before, after] = splitLoop(work, stage, *split);
  std::vector<Stage> stages;
  if (before) stages = splitReductions(work, std::move(*before), choose, most - 1);
  append(stages,
         splitReductions(work, std::move(stage), choose, split->isPerIteration ? most - 1 : 0));
  if (after) append(stages, splitReductions(work, std::move(*after), choose, most - 1));
  return stages;
}

}  // namespace ndk::middle

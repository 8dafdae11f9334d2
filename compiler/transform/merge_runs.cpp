#include "compiler/transform/merge_runs.h"

#include <utility>

#include "compiler/analysis/dependence.h"
#include "compiler/plan/runs.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/strips.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Appends the code that takes the place of `update`. Each valid index is at least 0.
void holdBack(Workspace& work, Stmt update, const ExprSet& changing, Block& before, Block& out,
              Block& after) {
  Context& context = work.context;
  const Expr term = update.operands[0], identity = identityOf(context, update.combine, term.type());
  const Expr sum = update.operands[0] = context.mutableVariable("run", term.type());
  before.push_back(makeLet(sum, identity));
  Expr differs = context.boolean(false), isHeld;
  Block moves;
  for (Expr& index : update.indices) {
    if (!mentionsAny(index, changing)) continue;
    const Expr key = context.mutableVariable("key", Type::Int64);
    before.push_back(makeLet(key, work.integer(-1)));
    moves.push_back(makeAssign(key, index));
    differs = differs | ne(key, std::exchange(index, key));
    isHeld = le(0, key);
  }
  after.push_back(makeIf(isHeld, {update}));
  const Expr ends = define(out, "ends", differs);
  out.push_back(makeIf(ends & isHeld, {update}));
  out.push_back(makeAssign(sum, select(ends, term, combined(update.combine, sum, term))));
  append(out, std::move(moves));
}

}  // namespace

void mergeRuns(Workspace& work, Stage& stage) {
  const std::optional<Runs> runs = chooseRuns(work, stage);
  if (!runs) return;
  const auto [item, items] = stage.axes[runs->axis];
  const Expr run = work.newIndex(item.name()), step = work.newIndex("neighbour");
  ExprSet changing = declaredIn(stage.body);
  changing.insert(item);
  Block body, after;
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (!stmt.contends || !runs->arrays.contains(stmt.array) ||
        !mentionsAny(stmt.indices, changing))
      return out.push_back(std::move(stmt));
    work.remark({Remark::MergedRuns, stmt.site, {}, runs->length});
    holdBack(work, std::move(stmt), changing, body, out, after);
  });
  substitute(stage.body, {{item, run * runs->length + step}});
  const Expr count = work.isMultiple(items, runs->length)
                         ? work.integer(runs->length)
                         : min(items - run * runs->length, runs->length);
  body.push_back(makeFor(step, work.integer(0), count, work.integer(1), std::move(stage.body)));
  if (work.isGpu()) stripLoops(work, {{step, runs->length}}, {}, body);
  append(body, std::move(after));
  stage.axes[runs->axis] = {run, ceilDiv(items, runs->length)};
  stage.body = std::move(body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

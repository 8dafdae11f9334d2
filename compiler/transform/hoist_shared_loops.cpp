#include "compiler/transform/hoist_shared_loops.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/plan/amount_of_work.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/fission.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each costs a walk over all the code before it, for each axis.
constexpr int kMostLoops = 16;

/// The variables of `code` that another stage could not compute: they come from what `stage`
/// writes.
ExprSet unrepeatableIn(const Stage& stage, const Block& code) {
  const std::set<ArrayId> written = arraysChangedBy(stage.body);
  ExprSet seeds;
  forEachStmt(code, [&](const Stmt& stmt) {
    if (stmt.isAccess() && written.contains(stmt.array))
      seeds.insert(stmt.results.begin(), stmt.results.end());
  });
  // A variable that changes beside an effect is lost with that statement.
  for (const Stmt& stmt : code) {
    if (hasEffects(stmt) || contains({stmt}, StmtKind::Allocate)) seeds.merge(declaredIn({stmt}));
  }
  return seeds;
}

/// The statements of `code` that need none of `unknown`, which grows by what the others set.
Block knownPartOf(const Block& code, ExprSet& unknown) {
  Block known;
  std::size_t count = 0;
  do {
    count = unknown.size();
    known.clear();
    for (const Stmt& stmt : code) {
      if (touchesAny(stmt, unknown)) {
        unknown.merge(declaredIn({stmt}));
      } else if (!hasEffects(stmt) && stmt.kind != StmtKind::Allocate) {
        known.push_back(stmt);
      }
    }
  } while (count != unknown.size());
  return known;
}

std::optional<Stage> hoist(Workspace& work, Stage& stage, std::size_t at) {
  const Stmt loop = stage.body[at];
  if (hasEffects(loop) || leavesEarly(loop) || assignedBy(loop).empty()) return std::nullopt;
  const Block code = slice(stage.body, 0, at + 1);
  ExprSet unknown = unrepeatableIn(stage, code);
  Stage shared{.when = stage.when};
  std::vector<Dimension> dropped;
  for (const Dimension& axis : stage.axes) {
    ExprSet more = unknown;
    more.insert(axis.index);
    knownPartOf(code, more);
    const bool matters = touchesAny(loop, more);
    (matters ? shared.axes : dropped).push_back(axis);
    if (!matters) unknown = std::move(more);
  }
  if (dropped.empty() || !isWorthSharing(work, stage, dropped, loop)) return std::nullopt;

  Block first = knownPartOf(code, unknown), loads;
  for (const Expr variable : assignedBy(loop)) {
    const Element kept = elementForEachItem(work, shared.axes, variable.name(), variable.type());
    first.push_back(makeStore(kept, variable));
    loads.push_back(makeAssign(variable, load(work, loads, kept)));
  }
  const Expr isUsed = lt(0, work.itemCount(dropped));
  if (!work.assume.require(isUsed)) shared.when = shared.when ? shared.when & isUsed : isUsed;
  work.remark({Remark::SharedWork, loop.site, dropped.back().index.name()});
  stage.body[at] = makeGroup(work.context, std::move(loads));
  return stageLike(work, shared, Role::SharedWork, first);
}

}  // namespace

std::vector<Stage> hoistSharedLoops(Workspace& work, Stage stage) {
  std::vector<Stage> stages;
  int left = isTunable(work, stage) && !stage.axes.empty() ? kMostLoops : 0;
  for (std::size_t at = 0; at < stage.body.size() && left > 0; ++at) {
    if (!hasLoop({stage.body[at]})) continue;
    --left;
    if (std::optional<Stage> shared = hoist(work, stage, at)) stages.push_back(std::move(*shared));
  }
  if (!stages.empty()) simplify(work, stage.body);
  stages.push_back(std::move(stage));
  return stages;
}

}  // namespace ndk::middle

#include "compiler/transform/shadow_outputs.h"

#include <set>

#include "compiler/analysis/long_sums.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/nest_sharing.h"
#include "compiler/plan/long_sums.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/expand_updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Makes a load and a store of each update of `array` that must round, so that it does in a shadow.
void expandRoundingUpdates(Workspace& work, Block& body, ArrayId array) {
  expandStmts(body, [&](Stmt stmt, Block& out) {
    const bool isOfNest = stmt.site != SiteId::None && work.facts[stmt.site].contendsInNest;
    const bool mustRound = stmt.kind == StmtKind::Accumulate && stmt.array == array &&
                           !stmt.contends && !isOfNest && !mayDeferRounding(work, stmt);
    if (mustRound) return expandOwnUpdate(work, stmt, out);
    out.push_back(std::move(stmt));
  });
}

}  // namespace

void redirect(Workspace& work, Block& body, ArrayId array, ArrayId shadow) {
  const Type narrow = work[array].type;
  const Type wide = work[shadow].type;
  expandRoundingUpdates(work, body, array);
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (stmt.array != array || (!stmt.isAccess() && stmt.kind != StmtKind::Allocate))
      return out.push_back(std::move(stmt));
    stmt.array = shadow;
    if (stmt.kind == StmtKind::Accumulate && stmt.site != SiteId::None)
      work.remark({Remark::Shadow, stmt.site, std::string(nameOf(wide))});
    for (Expr& operand : stmt.operands) {
      if (sizeOf(operand.type()) < sizeOf(wide)) operand = convert(operand, wide);
    }
    const Expr result = stmt.results.empty() ? Expr() : stmt.results[0];
    if (result) stmt.results[0] = work.context.variable(result.name(), wide);
    out.push_back(std::move(stmt));
    if (result) out.push_back(makeLet(result, convert(out.back().results[0], narrow)));
  });
}

void shadowLocals(Workspace& work, Stage& stage) {
  const auto isChosen = [&](const Stmt& loop) { return isAroundNests(work, loop); };
  std::set<ArrayId> summed;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Accumulate && work[stmt.array].space == Space::Local &&
        mayDeferRounding(work, stmt))
      summed.insert(stmt.array);
  });
  for (const ArrayId id : summed) {
    const Array local = work[id];
    const Type type = computeTypeOf(typeThrough(work, stage, id, isChosen));
    if (type == local.type || !mayHaveShadow(work, {&stage}, id)) continue;
    redirect(work, stage.body, id, work.addArray(local.name, type, Space::Local, local.shape));
  }
}

void shadowOutputs(Workspace& work, Program& program) {
  const std::vector<Stage*> stages = computingStagesOf(program);
  std::set<ArrayId> written;
  for (const Stage* stage : stages) written.merge(arraysWritten(stage->body));
  std::vector<Stage> before, after;
  for (const ArrayId id : written) {
    const auto [type, dithers] = choosePrecision(work, stages, id);
    if (dithers) work.longAtomicSums.insert(id);
    const Array array = work[id];
    if (type == array.type) continue;
    const ArrayId shadow = work.addArray(array.name, type, Space::Temporary, array.shape);
    for (Stage* stage : stages) redirect(work, stage->body, id, shadow);
    // A buffer that a pass added has no entry, and may hold what an earlier stage stored.
    Expr unknown = work.context.boolean(false);
    const auto number = static_cast<std::size_t>(id);
    Expr& overwritten = number < program.overwritten.size() ? program.overwritten[number] : unknown;
    if (array.initial) {
      // The shadow's fill stands in for the output's.
      before.push_back(filling(work, shadow, array.initial));
      overwritten = work.context.boolean(true);
    } else if (!work.assume.require(overwritten)) {
      before.push_back(copying(work, shadow, id, Role::WidenShadow));
    }
    after.push_back(copying(work, id, shadow, Role::RoundShadow));
  }
  addPrologue(program, before);
  program.body.insert(program.body.end(), after.begin(), after.end());
}

}  // namespace ndk::middle

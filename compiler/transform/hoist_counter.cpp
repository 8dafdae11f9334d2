#include "compiler/transform/hoist_counter.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool handsOutPlaces(const Stmt& stmt) {
  return stmt.kind == StmtKind::Atomic && !stmt.results.empty();
}

/// Lets the values that `head` declares outlive the branch that it is about to be put in.
Block declareAhead(Workspace& work, Block& head, ExprMap& renamed) {
  Block declarations, out;
  for (Stmt& stmt : head) {
    const bool declares = stmt.kind != StmtKind::For && !stmt.results.empty();
    const Expr result = declares ? stmt.results[0] : Expr();
    if (declares && result.isMutable()) stmt = makeAssign(result, stmt.operands[0]);
    out.push_back(std::move(stmt));
    if (!declares) continue;
    const Expr cell =
        result.isMutable() ? result : work.context.mutableVariable(result.name(), result.type());
    declarations.push_back(makeLet(cell, work.context.integer(0, cell.type())));
    if (cell == result) continue;
    out.push_back(makeAssign(cell, result));
    renamed[result] = cell;
  }
  head = std::move(out);
  return declarations;
}

/// If the atomic is directly in one side of `branch`, puts it between two branches instead.
void hoistOutOf(Workspace& work, Stmt branch, Block& out) {
  if (std::ranges::any_of(branch.otherwise, handsOutPlaces)) {
    branch = makeIf(~branch.operands[0], std::move(branch.otherwise), std::move(branch.body));
  }
  const auto atomic = std::ranges::find_if(branch.body, handsOutPlaces);
  if (atomic == branch.body.end()) return out.push_back(std::move(branch));
  const Expr taken = define(out, "taken", branch.operands[0]);
  Block head(branch.body.begin(), atomic), tail(atomic, branch.body.end());
  ExprMap renamed;
  append(out, declareAhead(work, head, renamed));
  substitute(tail, renamed);
  out.push_back(makeIf(taken, std::move(head), std::move(branch.otherwise)));
  const Expr amount = tail[0].operands[0];
  tail[0].operands[0] = select(taken, amount, work.context.integer(0, amount.type()));
  out.push_back(std::move(tail[0]));
  tail.erase(tail.begin());
  out.push_back(makeIf(taken, std::move(tail)));
}

/// True if `atomic` adds to an integer that always exists, and that nothing else touches.
bool isCounter(Workspace& work, const Stage& stage, const Stmt& atomic) {
  const Type type = work[atomic.array].type;
  for (std::size_t dim = 0; dim < atomic.indices.size(); ++dim) {
    if (!isAlwaysInside(work, {}, atomic.indices[dim], work[atomic.array].shape[dim])) return false;
  }
  return atomic.combine == Combine::Add && isInteger(type) && sizeOf(type) >= sizeOf(Type::Int32) &&
         accessesTo(stage.body, atomic.array).size() == 1;
}

}  // namespace

void hoistCounter(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage)) return;
  std::vector<const Stmt*> atomics;
  forEachStmt(std::as_const(stage.body), [&](const Stmt& stmt) {
    if (handsOutPlaces(stmt)) atomics.push_back(&stmt);
  });
  if (atomics.size() != 1 || stage.axes.empty() || !isCounter(work, stage, *atomics[0])) return;
  Block body = stage.body;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::If) return hoistOutOf(work, std::move(stmt), out);
    out.push_back(std::move(stmt));
  });
  const auto atomic = std::ranges::find_if(body, handsOutPlaces);
  if (atomic == body.end()) return;
  atomic->kind = StmtKind::GroupScan;
  if (!isJammable(body)) return;
  work.remark({work.isGpu() ? Remark::BlockScan : Remark::TaskScan, atomic->site});
  stage.body = std::move(body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

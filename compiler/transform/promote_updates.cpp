#include "compiler/transform/promote_updates.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/ir/update_operand.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

class UpdatePromoter {
 public:
  UpdatePromoter(Workspace& work, const Stage& stage) : work_(work), axes_(stage.axes) {
    for (const ArrayId array : arraysWritten(stage.body)) {
      if (work[array].isOutput && isDividedAmongItems(work, stage, array)) divided_.insert(array);
    }
  }

  void run(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      Block after;
      // A loop with a `break` is alone in a scope.
      Stmt& loop = stmt.kind == StmtKind::Scope && stmt.body.size() == 1 ? stmt.body[0] : stmt;
      if (loop.isLoop()) {
        for (const ArrayId array : arraysWritten(loop.body)) {
          if (divided_.contains(array)) promote(loop, array, out, after);
        }
      }
      run(stmt.body);
      run(stmt.otherwise);
      if (!after.empty()) delayExits(stmt, out, after);
      out.push_back(std::move(stmt));
      append(out, std::move(after));
    }
    block = std::move(out);
  }

 private:
  /// Makes each jump out of `stmt` run `after` on its way.
  void delayExits(Stmt& stmt, Block& before, Block& after) {
    const std::set<int> labels = exitsFrom(stmt);
    if (labels.empty()) return;
    Context& context = work_.context;
    const Expr target = context.mutableVariable("exit", Type::Int32);
    before.push_back(makeLet(target, context.integer(0, Type::Int32)));
    stmt = makeScope(context.freshLabel(), {std::move(stmt)});
    expandStmts(stmt.body, [&](Stmt inner, Block& out) {
      if (inner.kind == StmtKind::Exit && labels.contains(inner.label)) {
        const int label = std::exchange(inner.label, stmt.label);
        out.push_back(makeAssign(target, context.integer(label, Type::Int32)));
      }
      out.push_back(std::move(inner));
    });
    for (const int label : labels) after.push_back(makeIf(eq(target, label), {makeExit(label)}));
  }

  bool canPromote(const Stmt& loop, const std::vector<const Stmt*>& accesses) {
    const ExprSet changing = changingIn(loop);
    const Type type = computeTypeOf(work_[accesses[0]->array].type);
    return std::ranges::all_of(accesses, [&](const Stmt* access) {
      if (!isOwnUpdate(*access) || access->combine != accesses[0]->combine) return false;
      // A product that started from 1 could overflow where the element's own would not.
      const bool mayReorder =
          !isFloat(partOf(type)) || (loop.reorder && access->combine != Combine::Mul);
      return mayConvertOperand(*access, type) && mayReorder &&
             !mentionsAny(access->indices, changing);
    });
  }

  void promote(Stmt& loop, ArrayId array, Block& before, Block& after) {
    const std::vector<const Stmt*> accesses = accessesTo(loop.body, array);
    if (accesses.empty() || !canPromote(loop, accesses)) return;
    const Type type = computeTypeOf(work_[array].type);
    std::vector<std::pair<std::vector<Expr>, Expr>> promoted;
    forEachStmt(loop.body, [&](Stmt& stmt) {
      if (!stmt.isAccess() || stmt.array != array) return;
      auto found = std::ranges::find_if(
          promoted, [&](const auto& entry) { return entry.first == stmt.indices; });
      if (found == promoted.end()) {
        const Expr sum = work_.context.mutableVariable(work_[array].name, type);
        before.push_back(makeLet(sum, identityOf(work_.context, stmt.combine, type)));
        after.push_back(movedUpdate(work_, axes_, elementOf(stmt), stmt.combine, sum));
        found = promoted.emplace(promoted.end(), stmt.indices, sum);
      }
      work_.remark({Remark::PromotedUpdate, stmt.site});
      stmt = makeUpdate(found->second, stmt.combine, convert(stmt.operands[0], type));
    });
  }

  Workspace& work_;
  const std::vector<Dimension>& axes_;
  std::set<ArrayId> divided_;  ///< The outputs in which each item has its own elements.
};

}  // namespace

void promoteUpdates(Workspace& work, Stage& stage) {
  if (!anyStmt(stage.body, isOwnUpdate)) return;
  UpdatePromoter(work, stage).run(stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

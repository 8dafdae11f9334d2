#include "compiler/lower/cpu/join_stores.h"

#include <algorithm>

namespace ndk::middle {
namespace {

using namespace ir;

bool endsWithTwinStores(const Stmt& branch) {
  if (branch.kind != StmtKind::If || branch.body.empty() || branch.otherwise.empty()) return false;
  const Stmt &first = branch.body.back(), &second = branch.otherwise.back();
  return first.kind == StmtKind::Store && second.kind == StmtKind::Store &&
         first.array == second.array && first.indices == second.indices &&
         std::ranges::none_of(first.indices, &Expr::isMutable);
}

}  // namespace

void joinStores(Workspace& work, Stage& stage) {
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (!endsWithTwinStores(stmt)) return out.push_back(std::move(stmt));
    const Element element = elementOf(stmt.body.back());
    const Array& array = work[element.array];
    const Expr value = work.context.mutableVariable(array.name, array.type);
    out.push_back(makeLet(value, work.context.integer(0, array.type)));
    for (Block* side : {&stmt.body, &stmt.otherwise})
      side->back() = makeAssign(value, side->back().operands[0]);
    out.push_back(std::move(stmt));
    out.push_back(makeStore(element, value));
  });
}

}  // namespace ndk::middle

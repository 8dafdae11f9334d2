#include "compiler/transform/forward_stores.h"

#include "compiler/analysis/loops.h"

namespace ndk::middle {

using namespace ir;

void forwardStores(Workspace& work, Block& code, Expr own) {
  const ExprSet declared = declaredIn(code);
  Block first, rest;
  for (Stmt& stmt : code) {
    for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
    if (stmt.kind == StmtKind::Store) stmt.operands[0] = define(rest, "stored", stmt.operands[0]);
    if (stmt.kind != StmtKind::Load || mentionsAny(stmt.indices, declared) ||
        std::ranges::any_of(stmt.indices, &Expr::isMutable)) {
      rest.push_back(std::move(stmt));
      continue;
    }
    const auto isSame = [&](const Stmt& other) {
      return (other.kind == StmtKind::Load || other.kind == StmtKind::Store) &&
             other.array == stmt.array && other.indices == stmt.indices;
    };
    const auto mayChange = [&](const Stmt& other) {
      if (own && !mentionsAny(stmt.indices, {own})) return false;
      return other.array == stmt.array && other.kind != StmtKind::Load &&
             !(other.isWrite() && areApart(work, other, stmt, declared));
    };
    const auto last = std::find_if(rest.rbegin(), rest.rend(), [&](const Stmt& other) {
      return isSame(other) || anyStmt(other, mayChange);
    });
    const auto hoisted = std::ranges::find_if(first, isSame);
    const Stmt* source = last != rest.rend()      ? &*last
                         : hoisted != first.end() ? &*hoisted
                                                  : nullptr;
    if (source != nullptr && isSame(*source))
      stmt = makeLet(stmt.results[0], source->isWrite() ? source->operands[0] : source->results[0]);
    (source == nullptr ? first : rest).push_back(std::move(stmt));
  }
  append(first, std::move(rest));
  code = std::move(first);
}

}  // namespace ndk::middle

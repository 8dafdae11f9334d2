#include "compiler/ir/queries.h"

#include <algorithm>

namespace ndk::ir {

ExprSet declaredIn(const Block& block) {
  ExprSet declared;
  forEachStmt(block, [&](const Stmt& stmt) {
    declared.insert(stmt.results.begin(), stmt.results.end());
    if (stmt.target) declared.insert(stmt.target);
  });
  return declared;
}

std::set<ArrayId> arraysWritten(const Block& block) {
  std::set<ArrayId> arrays;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isWrite()) arrays.insert(stmt.array);
  });
  return arrays;
}

std::set<ArrayId> arraysLoaded(const Block& block) {
  std::set<ArrayId> arrays;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isAccess() && !stmt.results.empty()) arrays.insert(stmt.array);
  });
  return arrays;
}

bool contains(const Block& block, StmtKind kind) {
  return anyStmt(block, [&](const Stmt& stmt) { return stmt.kind == kind; });
}

bool hasEffects(const Stmt& stmt) {
  return anyStmt(stmt, [](const Stmt& s) { return s.isWrite() || s.kind == StmtKind::Print; });
}

bool hasEffects(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) { return hasEffects(stmt); });
}

bool hasLoop(const Block& block) { return anyStmt(block, &Stmt::isLoop); }

int statementCount(const Block& block) {
  int count = 0;
  forEachStmt(block, [&](const Stmt&) { ++count; });
  return count;
}

ExprSet changingIn(const Stmt& loop) {
  ExprSet changing = declaredIn(loop.body);
  changing.insert(loop.results.begin(), loop.results.end());
  return changing;
}

bool mentionsAny(const std::vector<Expr>& exprs, const ExprSet& nodes) {
  return std::ranges::any_of(exprs, [&](Expr expr) { return mentionsAny(expr, nodes); });
}

bool usesAny(const Stmt& stmt, const ExprSet& nodes) {
  return mentionsAny(stmt.indices, nodes) || mentionsAny(stmt.operands, nodes);
}

}  // namespace ndk::ir

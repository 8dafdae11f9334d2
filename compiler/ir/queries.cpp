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

}  // namespace ndk::ir

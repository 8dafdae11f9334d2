#include "compiler/analysis/dependence.h"

#include "compiler/ir/queries.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// How often a statement in a scope runs may depend on any of the scope's exits.
bool decidesAnExit(const Stmt& scope, const ExprSet& affected) {
  return anyStmt(
      scope, [&](const Stmt& stmt) { return usesAny(stmt, affected) && !exitsFrom(stmt).empty(); });
}

void spread(const Block& block, bool isControlled, ExprSet& affected) {
  for (const Stmt& stmt : block) {
    const bool depends = isControlled || usesAny(stmt, affected) ||
                         (stmt.kind == StmtKind::Scope && decidesAnExit(stmt, affected));
    if (depends) affected.insert(stmt.results.begin(), stmt.results.end());
    if (depends && stmt.target) affected.insert(stmt.target);
    spread(stmt.body, depends, affected);
    spread(stmt.otherwise, depends, affected);
  }
}

}  // namespace

ExprSet affectedBy(const Block& block, ExprSet seeds) {
  for (std::size_t known = 0; known != seeds.size();) {
    known = seeds.size();
    spread(block, false, seeds);
  }
  return seeds;
}

bool touchesAny(const Stmt& stmt, const ExprSet& variables) {
  return anyStmt(stmt, [&](const Stmt& inner) {
    return usesAny(inner, variables) || mentionsAny(inner.results, variables) ||
           (inner.target && variables.contains(inner.target));
  });
}

Block withoutEffects(Block block) {
  expandStmts(block, [](Stmt stmt, Block& out) {
    if (!stmt.isWrite() && stmt.kind != StmtKind::Print && stmt.kind != StmtKind::Assert)
      out.push_back(std::move(stmt));
  });
  return block;
}

}  // namespace ndk::middle

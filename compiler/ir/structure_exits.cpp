#include "compiler/ir/simplify.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

/// Each exit that becomes an `If` nests what follows it one deeper.
constexpr int kMaxAddedNesting = 64;

bool alwaysExits(const Block& block) {
  if (block.empty()) return false;
  const Stmt& last = block.back();
  return last.kind == StmtKind::Exit ||
         (last.kind == StmtKind::If && alwaysExits(last.body) && alwaysExits(last.otherwise));
}

bool exitsTo(const Stmt& stmt, int label) {
  return anyStmt(stmt, [&](const Stmt& s) { return s.kind == StmtKind::Exit && s.label == label; });
}

/// Moves what follows the first branch that leaves through `label` into its other side.
void sinkRestIntoBranch(Block& block, int label) {
  for (auto at = block.begin(); at != block.end(); ++at) {
    if (at->kind != StmtKind::If || !exitsTo(*at, label)) continue;
    if (!alwaysExits(at->body) && !alwaysExits(at->otherwise)) continue;
    Block& other = alwaysExits(at->body) ? at->otherwise : at->body;
    if (!alwaysExits(other)) {
      other.insert(other.end(), std::make_move_iterator(at + 1),
                   std::make_move_iterator(block.end()));
    }
    block.erase(at + 1, block.end());
    return;
  }
}

/// Removes the exits after which nothing in `block`, the tail of their scope, would run anyway.
void removeTailExits(Block& block, int label, int nesting) {
  if (nesting < kMaxAddedNesting) sinkRestIntoBranch(block, label);
  if (block.empty()) return;
  Stmt& last = block.back();
  if (last.kind == StmtKind::Exit && last.label == label) {
    block.pop_back();
  } else if (last.kind == StmtKind::If || last.kind == StmtKind::Scope) {
    removeTailExits(last.body, label, nesting + 1);
    removeTailExits(last.otherwise, label, nesting + 1);
  }
}

}  // namespace

void structureExits(Block& block) {
  expandStmts(block, [](Stmt stmt, Block& out) {
    if (alwaysExits(out)) return;
    if (stmt.kind == StmtKind::Scope) removeTailExits(stmt.body, stmt.label, 0);
    if (stmt.kind == StmtKind::Scope && !exitsTo(stmt, stmt.label)) {
      append(out, std::move(stmt.body));
    } else if (stmt.kind == StmtKind::If && stmt.body.empty()) {
      out.push_back(makeIf(~stmt.operands[0], std::move(stmt.otherwise)));
    } else {
      out.push_back(std::move(stmt));
    }
  });
}

}  // namespace ndk::ir

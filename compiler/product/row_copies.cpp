#include "compiler/product/row_copies.h"

#include "compiler/analysis/loops.h"
#include "compiler/product/sum_nests.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::size_t kMostStatementsOfElement = 6;

/// True if `loop` sets every element of `row` from inputs, and does nothing else.
bool fillsRow(const Workspace& work, const Stmt& loop, ArrayId row) {
  const Array& array = work[row];
  if (loop.kind != StmtKind::For || array.shape.size() != 1 || !loop.operands[0].is(0) ||
      endOf(loop) != array.shape[0] || !loop.operands[2].is(1) || loop.body.empty() ||
      loop.body.size() > kMostStatementsOfElement)
    return false;
  const Stmt& store = loop.body.back();
  const auto isFixed = [&](const Stmt& stmt) {
    return (&stmt == &store || stmt.kind == StmtKind::Let ||
            (stmt.kind == StmtKind::Load && isInput(work[stmt.array]))) &&
           std::ranges::none_of(stmt.operands, &Expr::isMutable) &&
           std::ranges::none_of(stmt.indices, &Expr::isMutable);
  };
  return store.kind == StmtKind::Store && store.array == row && store.indices == loop.results &&
         std::ranges::all_of(loop.body, isFixed);
}

void replaceRow(Workspace& work, Block& block, ArrayId row) {
  const auto uses = [&](const Stmt& stmt) {
    return anyStmt(stmt, [&](const Stmt& inner) { return inner.isAccess() && inner.array == row; });
  };
  const auto first = std::ranges::find_if(block, uses);
  if (first == block.end() || !fillsRow(work, *first, row) ||
      std::ranges::count_if(accessesTo(block, row), &Stmt::isWrite) != 1)
    return;
  const Stmt loop = std::move(*first);
  block.erase(first);
  expandStmts(block, [&](Stmt stmt, Block& out) {
    if (stmt.array != row || stmt.kind == StmtKind::Assert) return out.push_back(std::move(stmt));
    if (stmt.kind == StmtKind::Allocate) return;
    append(out, freshCopy(work.context, loop.body, {{loop.results[0], stmt.indices[0]}}));
    out.back() = makeLet(stmt.results[0], out.back().operands[0]);
  });
}

void replaceRows(Workspace& work, Block& block) {
  std::vector<ArrayId> rows;
  for (Stmt& stmt : block) {
    if (stmt.kind == StmtKind::Allocate) rows.push_back(stmt.array);
    replaceRows(work, stmt.body);
    replaceRows(work, stmt.otherwise);
  }
  for (const ArrayId row : rows) replaceRow(work, block, row);
}

}  // namespace

Stage withoutRowCopies(Workspace& work, Stage stage) {
  replaceRows(work, stage.body);
  simplify(work, stage.body);
  return stage;
}

}  // namespace ndk::middle

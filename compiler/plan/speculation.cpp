#include "compiler/plan/speculation.h"

#include <algorithm>

#include "compiler/ir/cost.h"
#include "compiler/ir/queries.h"

namespace ndk::middle {

using namespace ir;

ExprSet valuesFromData(const Block& block) {
  ExprSet data;
  forEachStmt(block, [&](const Stmt& stmt) {
    const bool derives = stmt.kind == StmtKind::Let &&
                         (stmt.results[0].isMutable() || mentionsAny(stmt.operands[0], data));
    if (derives || stmt.isAccess()) data.insert(stmt.results.begin(), stmt.results.end());
  });
  return data;
}

bool isCheapToSpeculate(const Stmt& stmt, Expr condition, const ExprSet& data) {
  if (stmt.kind == StmtKind::Load) return !mentionsAny(stmt.indices, data);
  const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
  return !(computes && mentionsAny(condition, data) && costOf(stmt.operands[0]) == Cost::Library);
}

}  // namespace ndk::middle

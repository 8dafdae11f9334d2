#include "compiler/analysis/safety/searches.h"

#include <utility>

#include "compiler/ir/traverse.h"

namespace ndk::safety {
namespace {

using namespace ir;

/// A search has a few choices at most, and shared operands could make a deep one take very long.
constexpr int kMostChoices = 8;

bool isCandidate(const Stmt& loop) {
  return loop.kind == StmtKind::For && loop.results[0].type() == Type::Int64 &&
         loop.operands[0].isLaunchInvariant() && loop.operands[1].isLaunchInvariant() &&
         loop.operands[2].integer() > 0;
}

}  // namespace

const Stmt* loopOfIndexIn(const Stmt& loop, Expr variable) {
  if (!isSigned(variable.type())) return nullptr;
  ExprSet copies{variable};
  std::unordered_map<Expr, const Stmt*> loops;
  const Stmt* found = nullptr;
  const auto isChoice = [&](const auto& self, Expr value, int depth) -> bool {
    if (value.op() == Op::Select)
      return depth < kMostChoices && self(self, value[1], depth + 1) &&
             self(self, value[2], depth + 1);
    const auto source = loops.find(value.op() == Op::Convert ? value[0] : value);
    if (source == loops.end()) return copies.contains(value);
    const Stmt* earlier = std::exchange(found, source->second);
    return earlier == nullptr || earlier == found;
  };
  const bool setsOtherwise = anyStmt(loop, [&](const Stmt& stmt) {
    if (isCandidate(stmt)) loops[stmt.results[0]] = &stmt;
    if (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable() && stmt.operands[0] == variable)
      copies.insert(stmt.results[0]);
    return stmt.target == variable && !isChoice(isChoice, stmt.operands[0], 0);
  });
  return setsOtherwise ? nullptr : found;
}

}  // namespace ndk::safety

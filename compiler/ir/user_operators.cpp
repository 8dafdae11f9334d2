#include "compiler/ir/user_operators.h"

#include <algorithm>

#include "compiler/ir/queries.h"
#include "compiler/ir/scalarise_locals.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {

namespace {

/// Enough for a product of two 4x4 matrices.
constexpr int kMostUnrolledStatements = 4096;
constexpr int kMostSweeps = 6;

void unrollConstantLoops(Context& context, Block& code) {
  int budget = kMostUnrolledStatements - statementCount(code);
  expandStmts(code, [&](Stmt loop, Block& out) {
    const auto isSmall = [](Expr bound) {
      return bound.integer() > -kMostUnrolledStatements &&
             bound.integer() < kMostUnrolledStatements;
    };
    if (loop.kind != StmtKind::For || !std::ranges::all_of(loop.operands, isSmall))
      return out.push_back(std::move(loop));
    const std::int64_t end = *loop.operands[1].integer(), step = *loop.operands[2].integer();
    std::int64_t next = *loop.operands[0].integer();
    for (; (end - next) * step > 0 && budget > 0; next += step) {
      append(out, freshCopy(context, loop.body, {{loop.results[0], context.integer(next)}}));
      budget -= statementCount(loop.body) + 1;
    }
    loop.operands[0] = context.integer(next);
    out.push_back(std::move(loop));
  });
}

/// What is left of an operator after a failed check in a loop is never used, since the call fails.
void leaveLoopsOnFailure(Context& context, Block& block) {
  for (Stmt& stmt : block) {
    if (!stmt.isLoop()) {
      leaveLoopsOnFailure(context, stmt.body);
      leaveLoopsOnFailure(context, stmt.otherwise);
    } else if (contains(stmt.body, StmtKind::Assert)) {
      stmt = makeScope(context.freshLabel(), {std::move(stmt)});
      expandStmts(stmt.body, [&](Stmt inner, Block& out) {
        const Expr holds = inner.kind == StmtKind::Assert ? inner.operands[0] : Expr();
        out.push_back(std::move(inner));
        if (holds) out.push_back(makeIf(~holds, {makeExit(stmt.label)}));
      });
    }
  }
}

}  // namespace

bool computeInVariables(Kernel& kernel, Block& code, std::vector<Expr>& values) {
  Context& context = *kernel.context;
  code.push_back({.kind = StmtKind::Keep, .operands = values});
  inlineOperators(context, kernel.operators, code);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    structureExits(code);
    unrollConstantLoops(context, code);
    propagateValues(context, code);
    scalariseLocals(context, kernel.arrays, code);
  }
  propagateValues(context, code);
  removeDeadCode(code);
  if (code.back().kind != StmtKind::Keep) return false;
  values = std::move(code.back().operands);
  code.pop_back();
  leaveLoopsOnFailure(context, code);
  return !anyStmt(code, [](const Stmt& stmt) {
    return stmt.array != ArrayId::None || stmt.kind == StmtKind::Print;
  });
}

std::vector<Expr> applyOperator(int id, std::span<const Expr> left, std::span<const Expr> right,
                                Block& out) {
  Stmt apply{.kind = StmtKind::Apply, .operands = {left.begin(), left.end()}, .userOperator = id};
  apply.operands.insert(apply.operands.end(), right.begin(), right.end());
  for (const Expr part : left)
    apply.results.push_back(part.context().variable("joined", part.type()));
  return out.emplace_back(std::move(apply)).results;
}

void inlineOperators(Context& context, std::span<const UserOperator> operators, Block& block) {
  if (operators.empty()) return;
  expandStmts(block, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::Apply) return out.push_back(std::move(stmt));
    const UserOperator& called = operators[static_cast<std::size_t>(stmt.userOperator)];
    ExprMap arguments;
    for (std::size_t k = 0; k < called.parameters.size(); ++k)
      arguments[called.parameters[k]] = stmt.operands[k];
    Block code = called.body;
    code.push_back({.kind = StmtKind::Keep, .operands = called.results});
    append(out, freshCopy(context, code, std::move(arguments)));
    const std::vector<Expr> values = std::move(out.back().operands);
    out.pop_back();
    for (std::size_t k = 0; k < values.size(); ++k)
      out.push_back(makeLet(stmt.results[k], values[k]));
  });
}

void expandUserUpdates(std::span<const UserOperator> operators, Block& block) {
  if (operators.empty()) return;
  Block run;
  expandStmts(block, [&](Stmt stmt, Block& out) {
    if (stmt.combine != Combine::User) return out.push_back(std::move(stmt));
    const int id = stmt.userOperator;
    run.push_back(std::move(stmt));
    if (run.size() < operators[static_cast<std::size_t>(id)].results.size()) return;
    std::vector<Expr> old, operands;
    for (const Stmt& update : run) {
      operands.push_back(update.operands[0]);
      old.push_back(operands.back().context().variable("old", operands.back().type()));
      out.push_back(makeLoad(old.back(), {update.array, update.indices, update.site}));
    }
    const std::vector<Expr> results = applyOperator(id, old, operands, out);
    for (std::size_t k = 0; k < run.size(); ++k)
      out.push_back(makeStore({run[k].array, run[k].indices, run[k].site}, results[k]));
    run.clear();
  });
}

bool anyStmtOrOperator(const Kernel& kernel, const std::function<bool(const Stmt&)>& test) {
  const auto holds = [&](const UserOperator& one) { return anyStmt(one.body, test); };
  return anyStmt(kernel.body, test) || std::ranges::any_of(kernel.operators, holds);
}

}  // namespace ndk::ir

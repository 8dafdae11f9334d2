#include "compiler/ir/queries.h"

#include <algorithm>
#include <utility>

#include "compiler/support/limits.h"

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

std::set<ArrayId> outerArraysWritten(const Block& block) {
  std::set<ArrayId> written = arraysWritten(block);
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) written.erase(stmt.array);
  });
  return written;
}

std::set<ArrayId> arraysChangedBy(const Block& code) {
  std::set<ArrayId> arrays = arraysWritten(code);
  forEachStmt(code, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) arrays.insert(stmt.array);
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

std::optional<std::int64_t> constantBytes(const Array& array) {
  Wide bytes = sizeOf(array.type);
  for (const Expr dim : array.shape) {
    if (!dim.integer()) return std::nullopt;
    bytes = std::min(bytes * *dim.integer(), Wide{1} << 62);
  }
  return static_cast<std::int64_t>(bytes);
}

bool fitsOnStack(const Array& array) {
  const std::optional<std::int64_t> bytes = constantBytes(array);
  return bytes && std::cmp_less_equal(*bytes, kMaxLocalBytes);
}

Expr exactProduct(Expr a, Expr b) {
  const Wide product = Wide{a.integer().value_or(1)} * b.integer().value_or(1);
  return product <= maxOf(Type::Int64) ? a * b
                                       : a.context().intern(Op::Mul, Type::Int64, std::array{a, b});
}

Expr bytesOf(Context& context, const Array& array) {
  Expr count = context.integer(1);
  for (const Expr dim : array.shape) count = exactProduct(count, dim);
  return exactProduct(count, context.integer(sizeOf(array.type)));
}

bool isNaturalSize(Expr expr) {
  if (isHostVariable(expr)) return expr.sizeLeaf().b == 0;
  return expr.op() == Op::Size && expr.sizeLeaf().op != rt::SizeOp::Stride;
}

Expr hostVariable(Context& context, int number, bool isSigned) {
  return context.size(rt::SizeOp::Step, number, isSigned ? 1 : 0);
}

bool isHostVariable(Expr expr) {
  return expr.op() == Op::Size && expr.sizeLeaf().op == rt::SizeOp::Step;
}

}  // namespace ndk::ir

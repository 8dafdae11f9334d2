#include "compiler/analysis/reducers.h"

#include <utility>

#include "compiler/ir/queries.h"

namespace ndk::middle {
using namespace ir;

std::optional<Combine> combineOf(Expr node) {
  switch (node.op()) {
    case Op::Math:
      if (node.function() == MathFunction::Fmin) return Combine::Fmin;
      return node.function() == MathFunction::Fmax ? std::optional(Combine::Fmax) : std::nullopt;
    case Op::Add:
    case Op::Sub: return Combine::Add;
    case Op::Mul: return Combine::Mul;
    case Op::Min: return Combine::Min;
    case Op::Max: return Combine::Max;
    case Op::And: return Combine::And;
    case Op::Or: return Combine::Or;
    case Op::Xor: return Combine::Xor;
    default: return std::nullopt;
  }
}

namespace {

/// Reads `value` as `self combine operand`, where `self` is a view of `target`.
std::optional<Update> peel(Expr value, Expr self, Expr target) {
  if (value.op() == Op::Math && value.function() == MathFunction::Fma && value[2] == self) {
    const Expr product = value[0] * value[1];
    return mentions(product, target) ? std::nullopt : std::optional(Update{Combine::Add, product});
  }
  const auto combine = combineOf(value);
  if (!combine) return std::nullopt;
  const bool onLeft = mentions(value[0], target);
  if (onLeft == mentions(value[1], target) || (!onLeft && value.op() == Op::Sub))
    return std::nullopt;
  const Expr rest = value[onLeft ? 0 : 1], other = value[onLeft ? 1 : 0];
  const Expr operand = value.op() == Op::Sub ? -other : other;
  if (rest == self) return Update{*combine, operand};
  const auto inner = peel(rest, self, target);
  if (!inner || inner->combine != *combine) return std::nullopt;
  return Update{*combine, combined(*combine, inner->operand, operand)};
}

}  // namespace

std::optional<Update> updateOf(const Stmt& assign) {
  const Expr target = assign.target, value = assign.operands[0];
  if (value.op() == Op::Complex) {
    const auto real = peel(value[0], unary(Op::Real, target), target);
    const auto imag = peel(value[1], unary(Op::Imag, target), target);
    if (!real || !imag || real->combine != Combine::Add || imag->combine != Combine::Add) return {};
    return Update{Combine::Add, binary(Op::Complex, real->operand, imag->operand)};
  }
  if (value.op() == Op::Convert && isInteger(value.type()) && isInteger(value[0].type())) {
    // Wrapping commutes with every operation but the minimum and maximum.
    const auto wide = peel(value[0], convert(target, value[0].type()), target);
    if (!wide || wide->combine == Combine::Min || wide->combine == Combine::Max) return {};
    if (sizeOf(value[0].type()) < sizeOf(target.type())) return std::nullopt;
    return Update{wide->combine, convert(wide->operand, target.type())};
  }
  return peel(value, target, target);
}

std::optional<Combine> reducerOf(const Block& code, Expr variable) {
  std::optional<Combine> combine;
  const bool hasOtherUse = anyStmt(code, [&](const Stmt& stmt) {
    if (stmt.target != variable) return usesAny(stmt, {variable});
    const std::optional<Update> update = updateOf(stmt);
    return !update ||
           std::exchange(combine, update->combine).value_or(update->combine) != update->combine;
  });
  return hasOtherUse ? std::nullopt : combine;
}

Expr termOf(const Block& code) {
  const Stmt& last = code.back();
  if (last.kind == StmtKind::Accumulate)
    return last.combine == Combine::Add ? last.operands[0] : Expr();
  if (last.kind != StmtKind::Assign || reducerOf(code, last.target) != Combine::Add) return {};
  return updateOf(last).value_or(Update()).operand;
}

Stmt makeUpdate(Expr target, Combine combine, Expr operand) {
  return makeAssign(target, combined(combine, target, operand));
}

}  // namespace ndk::middle

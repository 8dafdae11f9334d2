#include "compiler/sema/logical_updates.h"

#include <algorithm>

#include "compiler/ir/queries.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/ownership.h"
#include "compiler/sema/queries.h"

namespace ndk::sema {
namespace {

using ir::Combine;
using syntax::ExprKind;
using syntax::Operator;

struct Term {
  ir::Block code;
  Expr value;  ///< Empty after an error.
};

/// The operands of a chain of one operator, from the left.
std::vector<const Node*> operandsOfChain(const Node& chain) {
  std::vector<const Node*> operands;
  const Node* first = &chain;
  for (; first->kind == ExprKind::Binary && first->op == chain.op; first = first->operands[0])
    operands.push_back(first->operands[1]);
  operands.push_back(first);
  std::ranges::reverse(operands);
  return operands;
}

/// True if `code` may run where the source would skip it: it only reads, and not through data.
bool mayRunAlways(const Context& cx, const ir::Block& code) {
  const ir::ExprSet data = ir::declaredIn(code);
  const auto doesMore = [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::Load) return mentionsAny(stmt.indices, data);
    if (cx.places.isViewCheck(stmt)) return mentionsAny(stmt.operands, data);
    return stmt.kind != ir::StmtKind::Let && stmt.kind != ir::StmtKind::If &&
           stmt.kind != ir::StmtKind::Assign;
  };
  return !anyStmt(code, doesMore) && assignedBy(ir::makeLoop(code)).empty();
}

/// True if `index` is a parallel axis that stays within `0:extent`.
bool isAxisWithin(const Context& cx, Expr index, Expr extent) {
  const auto fits = [&](const ir::Axis& axis) {
    return axis.index == index && axis.begin.integer() >= 0 && axis.step.integer() > 0 &&
           axis.end == extent;
  };
  const auto hasOne = [&](const ParallelAxes& nest) {
    return std::ranges::any_of(nest.axes, fits);
  };
  return std::ranges::any_of(cx.kernel.axes, fits) || std::ranges::any_of(cx.nests, hasOne);
}

/// True if nothing can show whether `code` ran: it has no effect, and cannot fail.
bool isHarmless(const Context& cx, const ir::Block& code) {
  const auto fits = [&](Expr index, Expr extent) { return isAxisWithin(cx, index, extent); };
  const auto mayFail = [&](const ir::Stmt& stmt) {
    if (stmt.kind != ir::StmtKind::Load) return cx.places.isViewCheck(stmt);
    return !std::ranges::equal(stmt.indices, cx.kernel[stmt.array].shape, fits);
  };
  return mayRunAlways(cx, code) && !anyStmt(code, mayFail);
}

/// Reads an element by an update that changes nothing, so that others by `combine` do not race.
Term atomicRead(Context& cx, const Place& place, Combine combine) {
  const Expr old = cx.exprs.variable("old", place.type());
  const Expr identity = ir::identityOf(cx.exprs, combine, place.type());
  return {cx.out.capture([&] {
            cx.out.emit(ir::makeAtomic(old, cx.places.elementOf(place), combine, {identity}));
          }),
          old};
}

/// Emits each term only where those before it leave the result open.
Expr join(Context& cx, std::vector<Term> terms, bool isOr) {
  Expr value = cx.exprs.boolean(!isOr);
  for (Term& term : terms) {
    const Expr held = cx.out.variable("t", value);
    ir::Block more = cx.out.capture([&] {
      cx.out.append(std::move(term.code));
      cx.out.assign(held, term.value);
    });
    cx.out.branch(isOr ? ~value : value, std::move(more));
    value = held;
  }
  return value;
}

/// An element that only one item uses must keep its short circuit, since that may guard a load.
/// An array that has been assigned to is taken to have only such elements.
bool keepsShortCircuit(Context& cx, const Place& place, Combine combine) {
  if (seemsItemsOwn(cx, place)) return true;
  noteAccumulation(cx, place, {combine});
  return cx.nests.empty() && cx.places.isStored(place.array->id);
}

}  // namespace

bool accumulateLogical(Context& cx, const Node& node, const Place& place) {
  const Node& source = node[1];
  const bool isOr = source.op == Operator::LogicalOr;
  if (source.kind != ExprKind::Binary || (!isOr && source.op != Operator::LogicalAnd) ||
      place.type() != Type::Bool)
    return false;
  std::vector<const Node*> operands = operandsOfChain(source);
  const auto isTarget = [&](const Node* operand) { return isSameExpr(*operand, node[0]); };
  const auto targetAt = std::ranges::find_if(operands, isTarget) - operands.begin();
  if (std::erase_if(operands, isTarget) != 1) return false;
  const Combine combine = isOr ? Combine::Or : Combine::And;
  const bool isGuarded = keepsShortCircuit(cx, place, combine);
  if (isGuarded && (claimPlainUpdate(cx, place, {combine}) ||
                    mayChange(cx.scopes, node[0], writesOf(source, cx.unit.callees))))
    return false;

  std::vector<Term> terms;
  for (const Node* operand : operands) {
    Term& term = terms.emplace_back();
    term.code = cx.out.capture([&] { term.value = lowerCondition(cx, *operand); });
    if (!term.value) return true;
    if (!isGuarded && !mayRunAlways(cx, term.code)) return false;
  }
  const auto needsNoGuard = [&](const Term& term) { return isHarmless(cx, term.code); };
  if (isGuarded && !std::all_of(terms.begin() + targetAt, terms.end(), needsNoGuard))
    terms.insert(terms.begin() + targetAt, atomicRead(cx, place, combine));
  const Expr value = join(cx, std::move(terms), isOr);
  noteAccumulation(cx, place, {combine});
  cx.out.emit(ir::makeAccumulate(cx.places.elementOf(place), combine, value));
  return true;
}

}  // namespace ndk::sema

#include "compiler/sema/expressions.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/sema/accesses.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/assignments.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/literal_traps.h"
#include "compiler/support/limits.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Operator;

bool isLogical(Operator op) { return op == Operator::LogicalAnd || op == Operator::LogicalOr; }

bool overflows(Operator op, Value a, Value b, Value result) {
  if (!result || !a.expr.integer() || !b.expr.integer()) return false;
  const Wide x = *a.expr.integer(), y = *b.expr.integer();
  const Wide exact = op == Operator::Add        ? x + y
                     : op == Operator::Subtract ? x - y
                     : op == Operator::Multiply ? x * y
                                                : 0;
  return exact < minOf(Type::Int64) || exact > maxOf(Type::Int64);
}

/// Makes one value of `kind` from two, by calling `join` on each pair of their expressions.
template <class Join>
Value pairwise(const std::array<Value, 2>& arms, Kind kind, const Join& join) {
  Value result{join(as(arms[0], kind.type), as(arms[1], kind.type)), kind.isWeak};
  if (const auto exact = exactPair(arms[0], arms[1])) {
    result.exact = join(exact->first.exact, exact->second.exact);
    result.isWhole = join(exact->first.isWhole, exact->second.isWhole);
  }
  return result;
}

[[gnu::noinline]] void refuseForm(const syntax::Expr& node, Reporter& reporter) {
  switch (node.kind) {
    case ExprKind::AddressOf:
      reporter.error("cuda-construct", node.range, "there are no pointers")
          .hint("`&` marks only what an atomic, `sincos`, `frexp` or `modf` writes");
      return;
    case ExprKind::Ellipsis:
      reporter.error("ellipsis", node.range, "`...` can only come first in a shape or an index");
      return;
    case ExprKind::AnySize:
    case ExprKind::Range:
      reporter.error("syntax", node.range, "`:` and ranges can only be indices of an array");
      return;
    case ExprKind::List:
      reporter.error("shape-mismatch", node.range, "expected one value, found a list");
      return;
    case ExprKind::String:
      reporter.error("not-a-value", node.range, "only `printf` and `assert` take a string");
      return;
    default: reporter.error("not-a-value", node.range, "`{}` must be called", node.word.text);
  }
}

[[gnu::noinline]] Value number(Context& cx, const Node& node) {
  const syntax::Number& literal = node.number;
  if (isInteger(literal.type)) return {cx.exprs.constant(literal.type, {literal.integer})};
  const Expr real = cx.exprs.real(literal.real, partOf(literal.type));
  return {isComplex(literal.type) ? complexOf(like(real, 0), real) : real, literal.isWeak};
}

[[gnu::noinline]] Value unary(Context& cx, const Node& node) {
  // The least int64 has no positive literal of its own type.
  if (node.op == Operator::Subtract && node[0].kind == ExprKind::Number &&
      node[0].word.text == "9223372036854775808") {
    return {cx.exprs.integer(std::numeric_limits<std::int64_t>::min())};
  }
  const Value operand = lowerExpr(cx, node[0]);
  if (!operand) return {};
  return withTruncation(node, {&operand, 1},
                        applyUnary(node.op, operand, operationAt(cx, node.word)));
}

[[gnu::noinline]] Value logical(Context& cx, const Node& node, Value left, Use use) {
  const Emitter::Point point = cx.out.here();
  Expr second;
  ir::Block block = cx.out.capture([&] {
    if (use == Use::Discard) return lowerEffects(cx, node[1]);
    second = lowerCondition(cx, node[1]);
  });
  if (!left || (use == Use::Value && !second)) return {};
  const bool isAnd = node.op == Operator::LogicalAnd;
  const Expr first = cx.out.valueAt(point, as(left, Type::Bool));
  if (isPure(block)) {
    cx.out.append(std::move(block));
  } else {
    if (second) {
      const Expr held = cx.out.variable("t", cx.exprs.boolean(false));
      ir::append(block, cx.out.capture([&] { cx.out.assign(held, second); }));
      second = held;
    }
    cx.out.branch(isAnd ? first : ~first, std::move(block));
  }
  if (!second) return {};
  // `first` stays in the result, so that proofs under it can still use it.
  return {isAnd ? first & second : first | second};
}

[[gnu::noinline]] Value binary(Context& cx, const Node& node, Value left, Use use) {
  if (node.op == Operator::Comma) return lowerExpr(cx, node[1], use);
  if (isLogical(node.op)) return logical(cx, node, left, use);
  checkComparison(cx.reporter, node);
  const Emitter::Point point = cx.out.here();
  const Value right = lowerExpr(cx, node[1]);
  if (!left || !right) return {};
  left = cx.out.valueAt(point, left);
  const Value result = applyBinary(node.op, left, right, operationAt(cx, node.word));
  if (cx.mode != Mode::Size || !overflows(node.op, left, right, result))
    return withTruncation(node, std::array{left, right}, result);
  cx.reporter.error("invalid-shape", node.range, "this size does not fit in 64 bits");
  return {};
}

[[gnu::noinline]] Value binaryChain(Context& cx, const Node& node, Use use) {
  // A long sum leans left, so that side is walked without recursion.
  std::vector<const Node*> chain;
  const Node* first = &node;
  for (; first->kind == ExprKind::Binary; first = first->operands[0]) chain.push_back(first);
  const auto useBelow = [&](std::size_t level) {
    if (level == 0) return use;
    return chain[level - 1]->op == Operator::Comma ? Use::Discard : Use::Value;
  };
  Value result = lowerExpr(cx, *first, useBelow(chain.size()));
  for (std::size_t level = chain.size(); level-- > 0;) {
    result = finishValue(cx, binary(cx, *chain[level], result, useBelow(level)), *chain[level]);
  }
  return result;
}

[[gnu::noinline]] Value conditional(Context& cx, const Node& node, Use use) {
  const Expr condition = lowerCondition(cx, node[0]);
  std::array<Value, 2> arms;
  std::array<ir::Block, 2> blocks;
  for (std::size_t arm = 0; arm < 2; ++arm) {
    blocks[arm] = cx.out.capture([&] { arms[arm] = lowerExpr(cx, node[arm + 1], use); });
  }
  if (use == Use::Value) return choose(cx, condition, arms, blocks);
  cx.out.branch(condition, std::move(blocks[0]), std::move(blocks[1]));
  return {};
}

[[gnu::noinline]] Value dispatch(Context& cx, const Node& node, Use use) {
  switch (node.kind) {
    case ExprKind::Number: return number(cx, node);
    case ExprKind::Name: return lowerName(cx, node);
    case ExprKind::Unary: return unary(cx, node);
    case ExprKind::PreIncrement:
    case ExprKind::PostIncrement: return lowerUpdate(cx, node, use);
    case ExprKind::Binary: return binaryChain(cx, node, use);
    case ExprKind::Assign:
      return node.op == Operator::None ? lowerAssignment(cx, node, use)
                                       : lowerUpdate(cx, node, use);
    case ExprKind::Conditional: return conditional(cx, node, use);
    case ExprKind::Cast: return lowerCast(cx, node[0], cx.scopes.typeNamed(node.word));
    case ExprKind::Call:
    case ExprKind::Index: return lowerApplication(cx, node, use);
    case ExprKind::Member: return lowerMember(cx, node);
    default: refuseForm(node, cx.reporter); return {};
  }
}

}  // namespace

[[gnu::noinline]] Value choose(Context& cx, Expr condition, std::array<Value, 2> arms,
                               std::array<ir::Block, 2>& blocks) {
  if (!condition || !arms[0] || !arms[1]) return {};
  const Kind kind = arms[0].type() == arms[1].type()
                        ? Kind{arms[0].type(), arms[0].isWeak && arms[1].isWeak}
                        : commonKind(kindOf(arms[0]), kindOf(arms[1]));
  if (condition.integer()) {
    const std::size_t arm = condition.is(0) ? 1 : 0;
    cx.out.append(std::move(blocks[arm]));
    return as(arms[arm], kind);
  }
  if (isPure(blocks[0]) && isPure(blocks[1])) {
    for (ir::Block& block : blocks) cx.out.append(std::move(block));
    return pairwise(arms, kind, [&](Expr a, Expr b) { return select(condition, a, b); });
  }
  const Value result = pairwise(arms, kind, [&](Expr a, Expr b) {
    const Expr cell = cx.out.variable("t", cx.exprs.integer(0, a.type()));
    ir::append(blocks[0], cx.out.capture([&] { cx.out.assign(cell, a); }));
    ir::append(blocks[1], cx.out.capture([&] { cx.out.assign(cell, b); }));
    return cell;
  });
  cx.out.branch(condition, std::move(blocks[0]), std::move(blocks[1]));
  return result;
}

Value lowerExpr(Context& cx, const Node& node, Use use) {
  const auto level = cx.budget.enter(Nesting::Operators, node.range);
  return finishValue(cx, dispatch(cx, node, use), node);
}

Value finishValue(Context& cx, Value value, const Node& node) {
  cx.budget.countWork(node.range);
  if (cx.mode == Mode::Body) {
    value = value.mapped([&](Expr part) { return cx.out.shallow(part); });
    if (value) cx.budget.noteNode(value.expr);
    return value;
  }
  if (!value) return value;
  if (value.expr.depth() > kMaxNesting) {
    cx.reporter.pastLimit(node.range,
                          "the nesting of an expression in a signature is past the limit of {}",
                          kMaxNesting);
  }
  return cx.mode == Mode::Size && isInteger(value.type()) ? Value{as(value, Type::Int64)} : value;
}

std::vector<Value> lowerExprs(Context& cx, Nodes nodes) {
  std::vector<Value> results;
  std::vector<Emitter::Point> points;
  for (const Node* node : nodes) {
    results.push_back(lowerExpr(cx, *node));
    points.push_back(cx.out.here());
  }
  for (std::size_t i = results.size(); i-- > 0;) {
    results[i] = cx.out.valueAt(points[i], results[i]);
  }
  return results;
}

std::pair<Value, ir::Block> lowerDetached(Context& cx, const Node& node) {
  Value value;
  ir::Block block = cx.out.capture([&] { value = lowerExpr(cx, node); });
  return {value, std::move(block)};
}

Expr lowerCondition(Context& cx, const Node& node) {
  const Value condition = lowerExpr(cx, node);
  return condition ? as(condition, Type::Bool) : Expr();
}

Expr requireInteger(Context& cx, Value value, const Node& node, std::string_view rule,
                    std::string_view what) {
  if (!value) return {};
  if (isIntegral(value.type())) return as(value, Type::Int64);
  Diagnostic& error = cx.reporter.error(rule, node.range, "{} must be an integer, not {}", what,
                                        nameOf(value.type()));
  if (rule == "index-type") error.hint("convert it with `int64(x)`, which truncates");
  return {};
}

Value lowerCast(Context& cx, const Node& operand, MaybeType type) {
  const Value result = lowerExpr(cx, operand);
  return result && type ? Value{as(result, *type)} : Value{};
}

}  // namespace ndk::sema

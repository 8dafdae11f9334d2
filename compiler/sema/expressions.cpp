#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/floats.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/lowering.h"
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
      reporter.error("syntax", node.range, "there are no slices")
          .hint("loop over the dim: `for (j in 0:m)`");
      return;
    case ExprKind::List:
      reporter.error("shape-mismatch", node.range, "expected one value, found a list");
      return;
    case ExprKind::String:
      reporter.error("not-a-value", node.range, "only `printf` takes a string");
      return;
    default: reporter.error("not-a-value", node.range, "`{}` must be called", node.word.text);
  }
}

}  // namespace

Value Lowering::value(const Node& node, Use use) {
  const auto level = budget_.enter(Nesting::Operators, node.range);
  return finish(dispatch(node, use), node);
}

Value Lowering::dispatch(const Node& node, Use use) {
  switch (node.kind) {
    case ExprKind::Number: return number(node);
    case ExprKind::Name: return nameValue(node);
    case ExprKind::Unary: return unary(node);
    case ExprKind::PreIncrement:
    case ExprKind::PostIncrement: return update(node, use);
    case ExprKind::Binary: return binaryChain(node, use);
    case ExprKind::Assign:
      return node.op == Operator::None ? assignment(node, use) : update(node, use);
    case ExprKind::Conditional: return conditional(node, use);
    case ExprKind::Cast: return cast(node[0], scopes_.typeNamed(node.word));
    case ExprKind::Call:
    case ExprKind::Index: return application(node, use);
    case ExprKind::Member: return member(node);
    default: refuseForm(node, reporter_); return {};
  }
}

Value Lowering::finish(Value value, const Node& node) {
  budget_.countWork(node.range);
  if (mode_ == Mode::Body) {
    value = value.mapped([&](Expr part) { return out_.shallow(part); });
    if (value) budget_.noteNode(value.expr);
    return value;
  }
  if (!value) return value;
  if (value.expr.depth() > kMaxNesting) {
    reporter_.pastLimit(node.range,
                        "the nesting of an expression in a signature is past the limit of {}",
                        kMaxNesting);
  }
  return mode_ == Mode::Size && isInteger(value.type()) ? Value{as(value, Type::Int64)} : value;
}

std::vector<Value> Lowering::values(Nodes nodes) {
  std::vector<Value> results;
  std::vector<Emitter::Point> points;
  for (const Node* node : nodes) {
    results.push_back(value(*node));
    points.push_back(out_.here());
  }
  for (std::size_t i = results.size(); i-- > 0;) {
    results[i] = out_.valueAt(points[i], results[i]);
  }
  return results;
}

Expr Lowering::truth(const Node& node) {
  const Value condition = value(node);
  return condition ? as(condition, Type::Bool) : Expr();
}

Expr Lowering::integer(Value value, const Node& node, std::string_view rule,
                       std::string_view what) {
  if (!value) return {};
  if (isIntegral(value.type())) return as(value, Type::Int64);
  Diagnostic& error = reporter_.error(rule, node.range, "{} must be an integer, not {}", what,
                                      nameOf(value.type()));
  if (rule == "index-type") error.hint("convert it with `int64(x)`, which truncates");
  return {};
}

Expr Lowering::size(const Node& node, std::string_view rule) {
  const Mode outer = std::exchange(mode_, Mode::Size);
  Value result;
  const ir::Block effects = out_.capture([&] { result = value(node); });
  mode_ = outer;
  if (effects.empty()) return integer(result, node, rule, "a size");
  reporter_.error(rule, node.range, "a size cannot read or write an array");
  return {};
}

Expr Lowering::fixedValue(const Node& node, MaybeType type, std::string_view rule,
                          std::string_view what) {
  const Mode outer = std::exchange(mode_, Mode::Fixed);
  Value result;
  const ir::Block effects = out_.capture([&] { result = value(node); });
  mode_ = outer;
  const bool varies = result && !scopes_.isInFunc() && !result.expr.isLaunchInvariant();
  if (effects.empty() && !varies) return convertImplicitly(reporter_, result, type, node.range);
  reporter_.error(rule, node.range, "{}", what);
  return {};
}

std::optional<std::int64_t> Lowering::constantInteger(const Node& node, std::string_view what) {
  Value result;
  const ir::Block effects = out_.capture([&] { result = value(node); });
  const Expr number = integer(result, node, "type-mismatch", what);
  if (!number || undecided_.covers(number)) return std::nullopt;
  if (number.integer() && isPure(effects)) return number.integer();
  Diagnostic& error =
      reporter_.error("not-constant", node.range, "{} must be known at compile time", what);
  error.hint(number.isLaunchInvariant()
                 ? "`@static(k)` makes a dummy or an integer input `k` a compile-time constant"
                 : "use a literal, a `constant` or a `const` local");
  return std::nullopt;
}

Value Lowering::number(const Node& node) {
  const syntax::Number& literal = node.number;
  if (isInteger(literal.type)) return {context_.constant(literal.type, {literal.integer})};
  const Expr real = context_.real(literal.real, partOf(literal.type));
  return {isComplex(literal.type) ? complexOf(like(real, 0), real) : real, literal.isWeak};
}

Value Lowering::unary(const Node& node) {
  // The least int64 has no positive literal of its own type.
  if (node.op == Operator::Subtract && node[0].kind == ExprKind::Number &&
      node[0].word.text == "9223372036854775808") {
    return {context_.integer(std::numeric_limits<std::int64_t>::min())};
  }
  const Value operand = value(node[0]);
  return operand ? applyUnary(node.op, operand, operationAt(node.word)) : Value{};
}

Value Lowering::cast(const Node& operand, MaybeType type) {
  const Value result = value(operand);
  return result && type ? Value{as(result, *type)} : Value{};
}

Value Lowering::binaryChain(const Node& node, Use use) {
  // A long sum leans left, so that side is walked without recursion.
  std::vector<const Node*> chain;
  const Node* first = &node;
  for (; first->kind == ExprKind::Binary; first = first->operands[0]) chain.push_back(first);
  const auto useBelow = [&](std::size_t level) {
    if (level == 0) return use;
    return chain[level - 1]->op == Operator::Comma ? Use::Discard : Use::Value;
  };
  Value result = value(*first, useBelow(chain.size()));
  for (std::size_t level = chain.size(); level-- > 0;) {
    result = finish(binary(*chain[level], result, useBelow(level)), *chain[level]);
  }
  return result;
}

Value Lowering::binary(const Node& node, Value left, Use use) {
  if (node.op == Operator::Comma) return value(node[1], use);
  if (isLogical(node.op)) return logical(node, left, use);
  const Emitter::Point point = out_.here();
  const Value right = value(node[1]);
  if (!left || !right) return {};
  left = out_.valueAt(point, left);
  const Value result = applyBinary(node.op, left, right, operationAt(node.word));
  if (mode_ != Mode::Size || !overflows(node.op, left, right, result)) return result;
  reporter_.error("invalid-shape", node.range, "this size does not fit in 64 bits");
  return {};
}

Value Lowering::logical(const Node& node, Value left, Use use) {
  const Emitter::Point point = out_.here();
  Expr second;
  ir::Block block = out_.capture([&] {
    if (use == Use::Discard) return discard(node[1]);
    second = truth(node[1]);
  });
  if (!left || (use == Use::Value && !second)) return {};
  const bool isAnd = node.op == Operator::LogicalAnd;
  const Expr first = out_.valueAt(point, as(left, Type::Bool));
  if (isPure(block)) {
    out_.append(std::move(block));
  } else {
    if (second) {
      const Expr held = out_.variable("t", context_.boolean(false));
      ir::append(block, out_.capture([&] { out_.assign(held, second); }));
      second = held;
    }
    out_.branch(isAnd ? first : ~first, std::move(block));
  }
  if (!second) return {};
  // `first` stays in the result, so that proofs under it can still use it.
  return {isAnd ? first & second : first | second};
}

Value Lowering::conditional(const Node& node, Use use) {
  const Expr condition = truth(node[0]);
  std::array<Value, 2> arms;
  std::array<ir::Block, 2> blocks;
  for (std::size_t arm = 0; arm < 2; ++arm) {
    blocks[arm] = out_.capture([&] { arms[arm] = value(node[arm + 1], use); });
  }
  if (use == Use::Value) return choose(condition, arms, blocks);
  out_.branch(condition, std::move(blocks[0]), std::move(blocks[1]));
  return {};
}

[[gnu::noinline]] Value Lowering::choose(Expr condition, std::array<Value, 2> arms,
                                         std::array<ir::Block, 2>& blocks) {
  if (!condition || !arms[0] || !arms[1]) return {};
  const Kind kind = arms[0].type() == arms[1].type()
                        ? Kind{arms[0].type(), arms[0].isWeak && arms[1].isWeak}
                        : commonKind(kindOf(arms[0]), kindOf(arms[1]));
  if (condition.integer()) {
    const std::size_t arm = condition.is(0) ? 1 : 0;
    out_.append(std::move(blocks[arm]));
    return as(arms[arm], kind);
  }
  if (isPure(blocks[0]) && isPure(blocks[1])) {
    for (ir::Block& block : blocks) out_.append(std::move(block));
    return pairwise(arms, kind, [&](Expr a, Expr b) { return select(condition, a, b); });
  }
  const Value result = pairwise(arms, kind, [&](Expr a, Expr b) {
    const Expr cell = out_.variable("t", context_.integer(0, a.type()));
    ir::append(blocks[0], out_.capture([&] { out_.assign(cell, a); }));
    ir::append(blocks[1], out_.capture([&] { out_.assign(cell, b); }));
    return cell;
  });
  out_.branch(condition, std::move(blocks[0]), std::move(blocks[1]));
  return result;
}

}  // namespace ndk::sema

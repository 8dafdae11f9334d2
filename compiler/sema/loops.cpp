#include "compiler/sema/loops.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/literal_traps.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Operator;
using syntax::Stmt;
using syntax::StmtKind;

/// A three-part `for` that steps a local towards a bound that stays put.
struct CountedLoop {
  syntax::Name name;
  Expr variable;
  Expr end;
  std::int64_t step = 1;
};

bool declares(const Stmt& stmt, std::string_view name) {
  return std::ranges::any_of(stmt.variables,
                             [&](const auto& one) { return one.name.text == name; });
}

/// The condition that `bound` is a `uint64` that turns negative as an `int64`.
Expr isHuge(Value bound) {
  if (bound.type() != Type::UInt64) return bound.expr.context().boolean(false);
  return lt(ir::convert(bound.expr, Type::Int64), 0);
}

/// `end` as an `int64`, moved so that the range never crosses 2^63, where the order would change.
Expr endOnSameSide(Value begin, Value end) {
  using Limits = std::numeric_limits<std::int64_t>;
  ir::Context& context = end.expr.context();
  const Expr wrapped = ir::convert(end.expr, Type::Int64);
  return select(isHuge(begin), select(isHuge(end), wrapped, context.integer(Limits::min())),
                select(isHuge(end), context.integer(Limits::max()), wrapped));
}

/// The variable that `i++`, `i += c` or `i = i + c` changes, or null.
const syntax::Expr* steppedVariable(const syntax::Expr* step) {
  const bool writes =
      step != nullptr && (step->kind == ExprKind::Assign || step->kind == ExprKind::PreIncrement ||
                          step->kind == ExprKind::PostIncrement);
  return writes && (*step)[0].kind == ExprKind::Name ? step->operands[0] : nullptr;
}

/// True if an induction variable of `type` passes every value of `bound` before it wraps.
bool neverWraps(Type type, Value bound, bool isInclusive, std::int64_t step) {
  const bool isUp = step > 0;
  // Binding keeps every size below 2^62.
  const Wide furthest = bound.expr.integer()              ? Wide{*bound.expr.integer()}
                        : bound.expr.op() == ir::Op::Size ? (isUp ? Wide{1} << 62 : 0)
                        : isUp                            ? maxOf(bound.type())
                                                          : minOf(bound.type());
  const Wide afterLast = furthest + step + (isInclusive ? 0 : isUp ? -1 : 1);
  return isUp ? afterLast <= maxOf(type) : afterLast >= minOf(type);
}

/// True if a loop whose induction variable wrapped would be stuck for ever: the same values recur,
/// and nothing else leaves it. Such a loop may as well end at its bound.
bool isStuckIfWrapped(const Stmt& body, std::int64_t step) {
  return std::has_single_bit(static_cast<std::uint64_t>(std::abs(step))) &&
         !jumpsOut(body, StmtKind::Break) && !containsReturn(body);
}

void loopBody(Context& cx, Exits exits, const Stmt& body) {
  JumpTarget next = cx.out.target();
  exits.onContinue = &next;
  ir::Block block = lowerNested(cx, exits, body);
  cx.out.enclose(next, std::move(block));
}

[[gnu::noinline]] void emitFor(Context& cx, const Stmt& stmt, Expr induction,
                               std::array<Expr, 3> range, ir::Block&& body) {
  if (std::ranges::count(range, Expr()) != 0) return;
  ir::Stmt loop = ir::makeFor(induction, range[0], range[1], range[2], std::move(body));
  loop.site = cx.out.site(stmt.range);
  cx.out.emit(std::move(loop));
}

[[gnu::noinline]] void rangeLoop(Context& cx, const Exits& exits, const Stmt& stmt) {
  const std::array<Expr, 3> range = lowerRange(cx, *stmt.exprs[0]);
  const Expr induction = cx.exprs.variable(std::string(stmt.index.text), Type::Int64);

  cx.scopes.declare(stmt.index, {Symbol::Kind::Value, "a loop's index", {}, {induction}});
  emitFor(cx, stmt, induction, range,
          cx.out.capture([&] { loopBody(cx, exits, *stmt.children[0]); }));
}

[[gnu::noinline]] void whileLoop(Context& cx, const Exits& exits, const Stmt& stmt) {
  const auto test = [&] {
    const Expr holds = stmt.exprs[0] != nullptr ? lowerCondition(cx, *stmt.exprs[0]) : Expr();
    if (holds) cx.out.branch(~holds, cx.out.capture([&] { cx.out.jump(*exits.onBreak); }));
  };
  ir::Stmt loop = ir::makeLoop(cx.out.capture([&] {
    if (stmt.kind != StmtKind::DoWhile) test();
    loopBody(cx, exits, *stmt.children.back());
    if (stmt.kind == StmtKind::DoWhile) test();
    if (stmt.kind == StmtKind::For && stmt.exprs[1] != nullptr) lowerEffects(cx, *stmt.exprs[1]);
  }));
  loop.site = cx.out.site(stmt.range);
  cx.out.emit(std::move(loop));
}

std::optional<std::int64_t> constantStep(Context& cx, const Node& step, std::string_view name) {
  const Node* change = &step;
  if (step.kind == ExprKind::Assign && step.op == Operator::None) {
    change = step.operands[1];
    if (change->kind != ExprKind::Binary || !isName((*change)[0], name)) return std::nullopt;
  }
  if (change->op != Operator::Add && change->op != Operator::Subtract) return std::nullopt;
  Value amount{cx.exprs.integer(1)};
  if (change->operands.size() == 2) {
    const ir::Block effects = cx.out.capture([&] { amount = lowerExpr(cx, (*change)[1]); });
    if (!effects.empty() || !amount || !isInteger(amount.type())) return std::nullopt;
  }
  constexpr std::int64_t kLargest = 1 << 30;
  const std::int64_t size = amount.expr.integer().value_or(0);
  if (size == 0 || size > kLargest || size < -kLargest) return std::nullopt;
  return change->op == Operator::Add ? size : -size;
}

/// Recognises a counted loop, and only then emits the code for its bound.
[[gnu::noinline]] std::optional<CountedLoop> asCounted(Context& cx, const Stmt& stmt) {
  const Node* test = stmt.exprs[0];
  const Node* induction = steppedVariable(stmt.exprs[1]);
  if (induction == nullptr || test == nullptr || test->kind != ExprKind::Binary ||
      test->op < Operator::Less || test->op > Operator::GreaterEqual) {
    return std::nullopt;
  }
  const std::string_view name = induction->word.text;
  const Symbol* symbol = cx.scopes.find(name);
  const bool isLeft = isName((*test)[0], name);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::Place ||
      !cx.places.resolve(symbol->place).variable || !isInteger(*symbol->place.wholeType) ||
      symbol->place.type() == Type::UInt64 || (!isLeft && !isName((*test)[1], name))) {
    return std::nullopt;
  }
  const Expr variable = symbol->place.variable;
  const Node& limit = (*test)[isLeft ? 1 : 0];
  const Names& written = cx.unit.writes.of(*stmt.children[1]);
  if (!writesOf(limit, cx.unit.callees).empty() || mayChange(cx.scopes, *induction, written) ||
      mayChange(cx.scopes, limit, written) || mayChange(cx.scopes, limit, {name})) {
    return std::nullopt;
  }
  const std::optional<std::int64_t> step = constantStep(cx, *stmt.exprs[1], name);
  const bool isUp = isLeft == (test->op == Operator::Less || test->op == Operator::LessEqual);
  if (!step || isUp != (*step > 0)) return std::nullopt;

  auto [bound, code] = lowerDetached(cx, limit);
  const bool isRepeatable = !ir::anyStmt(code, [&](const ir::Stmt& one) {
    return one.kind == ir::StmtKind::Print ||
           (one.isAccess() &&
            (cx.kernel[one.array].isOutput ||
             (!cx.nests.empty() && cx.kernel[one.array].space == ir::Space::Local)));
  });
  const bool isInclusive = test->op == Operator::LessEqual || test->op == Operator::GreaterEqual;
  if (!bound || !isRepeatable || !isInteger(bound.type()) || bound.type() == Type::UInt64) {
    return std::nullopt;
  }
  if (!neverWraps(variable.type(), bound, isInclusive, *step) &&
      (bound.expr.integer() || !isStuckIfWrapped(*stmt.children[1], *step))) {
    return std::nullopt;
  }
  // One past the bound must exist. Sizes and indices are far from the end of `int64`; data may not
  // be.
  const auto isScalar = [](Expr node) { return node.op() == ir::Op::Scalar; };
  if (isInclusive && bound.type() == Type::Int64 &&
      (!code.empty() || ir::anyNode(bound.expr, isScalar))) {
    return std::nullopt;
  }
  cx.out.append(std::move(code));
  const Expr end = as(bound, Type::Int64);
  return CountedLoop{induction->word, variable, isInclusive ? end + (isUp ? 1 : -1) : end, *step};
}

[[gnu::noinline]] void countedLoop(Context& cx, const Exits& exits, const Stmt& stmt,
                                   const CountedLoop& counted) {
  const Expr induction = cx.exprs.variable(std::string(counted.name.text), Type::Int64);

  const Type type = counted.variable.type();
  // A variable from outside the loop is kept up to date, for the code after it.
  const bool outlives = !declares(*stmt.children[0], counted.name.text);
  Symbol symbol = *cx.scopes.find(counted.name.text);
  const Scopes::Guard scope(cx.scopes);
  ir::Block body = cx.out.capture([&] {
    const Expr current = ir::convert(induction, type);
    if (outlives) cx.out.assign(counted.variable, current);
    symbol.kind = Symbol::Kind::Value;
    symbol.value = {current};
    symbol.place = {};
    cx.scopes.innermost(counted.name.text) = std::move(symbol);
    loopBody(cx, exits, *stmt.children[1]);
    if (outlives) cx.out.assign(counted.variable, ir::convert(induction + counted.step, type));
  });
  const Expr begin = ir::convert(counted.variable, Type::Int64);
  emitFor(cx, stmt, induction, {begin, counted.end, cx.exprs.integer(counted.step)},
          std::move(body));
}

}  // namespace

std::array<Expr, 3> lowerRange(Context& cx, const Node& source) {
  const Node* const whole = &source;
  const bool isRange = source.kind == ExprKind::Range;
  const Nodes nodes = isRange ? Nodes(source.operands) : Nodes(&whole, 1);
  const std::vector<Value> bounds = lowerExprs(cx, nodes);
  std::array<Expr, 3> range = {cx.exprs.integer(0), {}, cx.exprs.integer(1)};
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    range[isRange ? k : 1] =
        requireInteger(cx, bounds[k], *nodes[k], "type-mismatch", "a loop's bound");
  }
  checkDirection(cx.reporter, source, range[0], range[1]);
  if (range[0] && range[1])
    range[1] = endOnSameSide(isRange ? bounds[0] : Value{range[0]}, bounds[isRange ? 1 : 0]);
  if (range[2] && range[2].is(0)) {
    cx.reporter.error("zero-step", nodes[2]->range, "the step of a range cannot be 0");
  } else if (range[2] && !range[2].integer()) {
    cx.out.check(ne(range[2], 0), nodes[2]->range, "the step of this range is 0");
  }
  return range;
}

void lowerLoop(Context& cx, Exits exits, const Stmt& stmt) {
  const Scopes::Guard scope(cx.scopes);
  if (stmt.kind == StmtKind::For) lowerStatement(cx, exits, *stmt.children[0]);
  const std::optional<CountedLoop> counted =
      stmt.kind == StmtKind::For ? asCounted(cx, stmt) : std::nullopt;
  JumpTarget end = cx.out.target();
  exits.onBreak = &end;
  ir::Block block = cx.out.capture([&] {
    if (counted) return countedLoop(cx, exits, stmt, *counted);
    return stmt.kind == StmtKind::ForIn ? rangeLoop(cx, exits, stmt) : whileLoop(cx, exits, stmt);
  });
  cx.out.enclose(end, std::move(block));
}

}  // namespace ndk::sema

#include "compiler/sema/assignments.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/ir/queries.h"
#include "compiler/sema/accesses.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/kernel_calls.h"
#include "compiler/sema/logical_updates.h"
#include "compiler/sema/ownership.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/reductions.h"

namespace ndk::sema {
namespace {

using ir::Combine;
using syntax::ExprKind;
using syntax::Operator;

constexpr std::string_view kExtrema[] = {"min", "max", "fmin", "fmax", "fminf", "fmaxf"};

std::optional<Combine> combineOf(Operator op) {
  switch (op) {
    case Operator::Add:
    case Operator::Subtract: return Combine::Add;
    case Operator::Multiply: return Combine::Mul;
    case Operator::And: return Combine::And;
    case Operator::Or: return Combine::Or;
    case Operator::Xor: return Combine::Xor;
    default: return std::nullopt;
  }
}

/// Applying these operators, in order, to the target of an assignment gives its right side.
struct Terms {
  std::vector<const syntax::Expr*> operators;
  std::vector<const syntax::Expr*> operands;
};

/// Reads `a + x - y` and `x + a - y` as updates of `a`. Empty for any other form.
Terms termsOf(const syntax::Expr& target, const syntax::Expr& source) {
  Terms terms;
  for (const syntax::Expr* node = &source; node->kind == ExprKind::Binary && combineOf(node->op) &&
                                           combineOf(node->op) == combineOf(source.op);
       node = node->operands[0]) {
    const bool isLeft = isSameExpr((*node)[0], target);
    const bool isRight =
        !isLeft && node->op != Operator::Subtract && isSameExpr((*node)[1], target);
    terms.operators.push_back(node);
    terms.operands.push_back(node->operands[isRight ? 0 : 1]);
    if (!isLeft && !isRight) continue;
    std::ranges::reverse(terms.operators);
    std::ranges::reverse(terms.operands);
    return terms;
  }
  return {};
}

/// True if storing into `element` after each of `operands` gives what one store at the end would.
bool storesLoseNothing(Type element, std::span<const Value> operands) {
  return operands.size() == 1 || std::ranges::all_of(operands, [&](Value operand) {
           const Type type = commonKind({element}, kindOf(operand)).type;
           return type == element || (isInteger(element) && isInteger(type));
         });
}

std::string_view requirementOf(const Builtin& builtin, Type type) {
  switch (builtin.combine) {
    case Combine::Add: return builtin.name == "atomicSub" && type == Type::Bool ? "a number" : "";
    case Combine::Min:
    case Combine::Max: return isComplex(type) ? "a real number" : "";
    case Combine::And:
    case Combine::Or:
    case Combine::Xor: return isIntegral(type) ? "" : "an integer";
    case Combine::Increment:
    case Combine::Decrement: return isInteger(type) ? "" : "an integer";
    default: return "";
  }
}

void rewindIndices(Context& cx, Place& place, const Emitter::Point& point) {
  for (Expr& index : place.indices) index = cx.out.valueAt(point, index);
}

/// Reads `s = c ? s + e : s` as `if (c) s = s + e;`, in which a float sum can be recognised.
[[gnu::noinline]] bool updateConditionally(Context& cx, const Node& node, const Place& place) {
  const Node& choice = node[1];
  if (!place.variable || !isFloat(partOf(place.type())) || choice.kind != ExprKind::Conditional)
    return false;
  const std::size_t changed = isSameExpr(choice[1], node[0]) ? 2 : 1;
  if (!isSameExpr(choice[3 - changed], node[0]) ||
      termsOf(node[0], choice[changed]).operands.empty())
    return false;
  const Expr condition = lowerCondition(cx, choice[0]);
  ir::Block block =
      cx.out.capture([&] { cx.places.store(place, lowerExpr(cx, choice[changed]), choice.range); });
  if (condition) cx.out.branch(changed == 1 ? condition : ~condition, std::move(block));
  return true;
}

void emitAccumulation(Context& cx, const Place& place, Combine combine, Expr operand) {
  noteAccumulation(cx, place, {combine});
  cx.out.emit(ir::makeAccumulate(cx.places.elementOf(place), combine, operand));
}

[[gnu::noinline]] void accumulate(Context& cx, const Place& place, Operator op, Value operand,
                                  const Operation& at) {
  const Value model = applyBinary(op, {cx.exprs.integer(0, place.type())}, operand, at);
  if (!model) return;
  if (keepsExactBits(model, place.type()) && stepsWithEachAxis(cx, place)) {
    cx.places.store(place, applyBinary(op, cx.places.read(place), operand, at), at.range);
    return;
  }
  const bool staysComplex = isComplex(place.type()) || place.type() == Type::Bool;
  Expr term = convertImplicitly(cx.reporter, operand,
                                staysComplex ? model.type() : partOf(model.type()), at.range);
  if (op == Operator::Subtract) term = -term;
  if (place.part != Place::Part::Whole) {
    const Expr nothing = ir::identityOf(cx.exprs, Combine::Add, term.type());
    term = place.part == Place::Part::Real ? complexOf(term, nothing) : complexOf(nothing, term);
  }
  emitAccumulation(cx, place, *combineOf(op), term);
}

[[gnu::noinline]] bool accumulateSpelledOut(Context& cx, const Node& node, Place& place) {
  const Terms terms = termsOf(node[0], node[1]);
  if (terms.operands.empty()) return false;
  if (mayChange(cx.scopes, node[0], writesOf(node[1], cx.unit.callees))) return false;

  const std::vector<Value> operands = lowerExprs(cx, terms.operands);
  if (!std::ranges::all_of(operands, [](Value operand) { return bool(operand); })) return true;
  const bool accumulates = storesLoseNothing(place.type(), operands);
  Value total = accumulates ? Value{} : cx.places.read(place);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Node& step = *terms.operators[k];
    if (accumulates) {
      accumulate(cx, place, step.op, operands[k], operationAt(cx, step.word));
    } else if (total) {
      total = finishValue(cx, applyBinary(step.op, total, operands[k], operationAt(cx, step.word)),
                          step);
    }
  }
  cx.places.store(place, total, node[1].range);
  return true;
}

/// Reads `a = min(a, e)`, and the same with `max`, `fmin` or `fmax`.
std::optional<Update> extremumIn(const Context& cx, const Node& node) {
  const Node& call = node[1];
  if (call.kind != ExprKind::Call || call.operands.size() != 3) return std::nullopt;
  const std::string_view name = call[0].word.text;
  const bool isBuiltin = call[0].kind == ExprKind::Name &&
                         std::ranges::count(kExtrema, name) != 0 &&
                         cx.scopes.find(name) == nullptr && !cx.unit.funcs.contains(name);
  const bool isFirst = isSameExpr(call[1], node[0]);
  if (!isBuiltin || (!isFirst && !isSameExpr(call[2], node[0]))) return std::nullopt;
  if (mayChange(cx.scopes, node[0], writesOf(call, cx.unit.callees))) return std::nullopt;
  return Update{.word = call[0].word, .operand = call.operands[isFirst ? 2 : 1]};
}

/// For `fmin` and `fmax`, which are accumulations only into floats.
void applySkippingNan(Context& cx, const Place& place, const syntax::Name& name, Value operand) {
  const Builtin& builtin = *findBuiltin(name.text);
  const bool accumulates = isShared(cx, place) && isFloat(place.type());
  const Value old =
      accumulates ? Value{cx.exprs.variable("element", place.type())} : cx.places.read(place);
  const Value result =
      old ? builtin.apply(builtin, std::array{old, operand}, operationAt(cx, name)) : old;
  if (!accumulates || !result) {
    cx.places.store(place, result, name.range);
    return;
  }
  const Combine combine =
      builtin.function == ir::MathFunction::Fmin ? Combine::Fmin : Combine::Fmax;
  emitAccumulation(cx, place, combine, as(operand, result.type()));
}

void applyExtremum(Context& cx, const Place& place, const syntax::Name& name, Value operand) {
  if (name.text.starts_with('f')) return applySkippingNan(cx, place, name, operand);
  const ir::Op op = name.text == "min" ? ir::Op::Min : ir::Op::Max;
  const Combine combine = op == ir::Op::Min ? Combine::Min : Combine::Max;
  const Value element{cx.exprs.variable("element", place.type())};
  const std::optional<Kind> kind = comparableKind(element, operand);
  if (kind && isComplex(kind->type)) {
    refuseType(operationAt(cx, name), "real numbers", kind->type);
  } else if (!isShared(cx, place) ||
             (!kind && isItemsOwn(cx, place) && claimPlainUpdate(cx, place, {combine}))) {
    cx.places.store(place, extremum(op, cx.places.read(place), operand), name.range);
  } else {
    // An operand that every element beats must not wrap round into one that wins.
    if (!kind) operand = extremum(op, {ir::identityOf(cx.exprs, combine, place.type())}, operand);
    emitAccumulation(cx, place, combine, as(operand, kind ? kind->type : place.type()));
  }
}

[[gnu::noinline]] bool accumulateExtremum(Context& cx, const Node& node, Place& place) {
  const std::optional<Update> update = extremumIn(cx, node);
  if (update) applyUpdate(cx, place, *update, lowerExpr(cx, *update->operand));
  return update.has_value();
}

/// Lowers `node` if its target is an array or a list of targets. It then gives no value.
[[gnu::noinline]] bool assignsSeveral(Context& cx, const Node& node, Use use) {
  const bool isList = node.kind == ExprKind::Assign && node.op == Operator::None &&
                      node[0].op == Operator::Comma && calleeOf(cx, node[1]).kernel != nullptr;
  if (!isList && rankOf(cx, node[0]) == 0) return false;
  isList ? lowerKernelResults(cx, node) : lowerArrayAssignment(cx, node);
  if (use == Use::Value)
    cx.reporter.error("not-a-value", node.range, "an assignment to an array gives no value");
  return true;
}

}  // namespace

std::optional<Update> updateIn(const Context& cx, const Node& node) {
  if (node.op != Operator::None)
    return Update{node.op, node.word, node.kind == ExprKind::Assign ? node.operands[1] : nullptr};
  const Terms terms = termsOf(node[0], node[1]);
  if (terms.operands.size() != 1 ||
      mayChange(cx.scopes, node[0], writesOf(node[1], cx.unit.callees)))
    return extremumIn(cx, node);
  return Update{terms.operators[0]->op, terms.operators[0]->word, terms.operands[0]};
}

void applyUpdate(Context& cx, const Place& place, const Update& update, Value operand) {
  if (!place || !operand) return;
  if (update.op == Operator::None) return applyExtremum(cx, place, update.word, operand);
  const Operation at = operationAt(cx, update.word);
  if (isShared(cx, place) && combineOf(update.op))
    return accumulate(cx, place, update.op, operand, at);
  cx.places.store(place, applyBinary(update.op, cx.places.read(place), operand, at), at.range);
}

Value lowerAssignment(Context& cx, const Node& node, Use use) {
  if (assignsSeveral(cx, node, use)) return {};
  Place place = lowerWritablePlace(cx, node[0]);
  if (use == Use::Discard && isShared(cx, place) &&
      (accumulateSpelledOut(cx, node, place) || accumulateExtremum(cx, node, place) ||
       accumulateLogical(cx, node, place) || accumulateByReduction(cx, node, place))) {
    return {};
  }
  if (use == Use::Discard && updateConditionally(cx, node, place)) return {};
  const Emitter::Point point = cx.out.here();
  const Value source = lowerExpr(cx, node[1]);
  rewindIndices(cx, place, point);
  return cx.places.store(place, source, node[1].range);
}

Value lowerUpdate(Context& cx, const Node& node, Use use) {
  if (assignsSeveral(cx, node, use)) return {};
  Place place = lowerWritablePlace(cx, node[0]);
  // Adding to one part of a complex number is adding to the whole.
  Place whole = place;
  if (combineOf(node.op) == Combine::Add) whole.part = Place::Part::Whole;
  const bool accumulates = use == Use::Discard && isShared(cx, whole) && combineOf(node.op);
  Value old = accumulates ? Value{} : cx.places.read(place);
  if (node.kind == ExprKind::PostIncrement && use == Use::Value) old.expr = cx.out.freeze(old.expr);

  const Emitter::Point point = cx.out.here();
  Value operand = node.kind == ExprKind::Assign ? lowerExpr(cx, node[1])
                                                : Value{cx.exprs.integer(1, Type::Int32)};
  rewindIndices(cx, place, point);
  if (!place || !operand) return {};
  if (accumulates) {
    accumulate(cx, place, node.op, operand, operationAt(cx, node.word));
    return {};
  }
  old.expr = cx.out.valueAt(point, old.expr);
  // Wrapping makes this exact, and the variable then stays a direct operand of its own update.
  if (combineOf(node.op) && isInteger(place.type()) && isIntegral(operand.type()) &&
      place.type() == promoted(place.type())) {
    operand = {as(operand, place.type())};
  }
  const Value result = cx.places.store(
      place, applyBinary(node.op, old, operand, operationAt(cx, node.word)), node.range);
  return node.kind == ExprKind::PostIncrement ? old : result;
}

Value lowerAtomic(Context& cx, const Node& node, const Builtin& builtin, Use use) {
  const Node& target = node[1].kind == ExprKind::AddressOf ? node[1][0] : node[1];
  Place place = lowerWritablePlace(cx, target);
  const Emitter::Point point = cx.out.here();
  const std::vector<Value> arguments = lowerExprs(cx, Nodes(node.operands).subspan(2));
  rewindIndices(cx, place, point);
  if (!place) return {};
  if (!isShared(cx, place)) {
    cx.reporter
        .error("invalid-atomic", target.range,
               "`{}` takes an element of an output, or a local that a nest shares", builtin.name)
        .hint("this local belongs to one item, so plain operators are safe on it");
    return {};
  }
  const Type type = place.type();
  if (const std::string_view wanted = requirementOf(builtin, type); !wanted.empty()) {
    refuseType({cx.reporter, builtin.name, target.range}, wanted, type);
    return {};
  }
  std::vector<Expr> operands;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!arguments[k]) return {};
    operands.push_back(convertImplicitly(cx.reporter, arguments[k], type, node[k + 2].range));
  }
  const bool accumulates = use == Use::Discard && builtin.combine <= Combine::Xor;
  if (accumulates && isInteger(type) && !isIntegral(arguments[0].type()) &&
      !isItemsOwn(cx, place)) {
    cx.reporter
        .error("float-into-integer", node[2].range, "cannot accumulate a float into {}",
               nameOf(type))
        .hint(
            fmt::format("convert it with `{}(x)`, or give the output a float type", nameOf(type)));
  }
  if (accumulates) noteAccumulation(cx, place, {builtin.combine});
  if (builtin.name == "atomicSub") {
    operands[0] = ir::convert(-ir::convert(operands[0], computeTypeOf(type)), type);
  }
  const Expr old = use == Use::Value ? cx.exprs.variable("old", type) : Expr();
  cx.out.emit(
      ir::makeAtomic(old, cx.places.elementOf(place), builtin.combine, std::move(operands)));
  return {old};
}

}  // namespace ndk::sema

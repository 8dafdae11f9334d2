#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/floats.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/lowering.h"

namespace ndk::sema {
namespace {

using ir::Combine;
using syntax::ExprKind;
using syntax::Operator;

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

}  // namespace

void Lowering::rewindIndices(Place& place, const Emitter::Point& point) {
  for (Expr& index : place.indices) index = out_.valueAt(point, index);
}

Value Lowering::assignment(const Node& node, Use use) {
  Place place = writablePlace(node[0]);
  if (use == Use::Discard && isOutput(place) &&
      (accumulateSpelledOut(node, place) || accumulateExtremum(node, place))) {
    return {};
  }
  if (use == Use::Discard && updateConditionally(node, place)) return {};
  const Emitter::Point point = out_.here();
  const Value source = value(node[1]);
  rewindIndices(place, point);
  return places_.store(place, source, node[1].range);
}

/// Reads `s = c ? s + e : s` as `if (c) s = s + e;`, in which a float sum can be recognised.
[[gnu::noinline]] bool Lowering::updateConditionally(const Node& node, const Place& place) {
  const Node& choice = node[1];
  if (!place.variable || !isFloat(partOf(place.type())) || choice.kind != ExprKind::Conditional)
    return false;
  const std::size_t changed = isSameExpr(choice[1], node[0]) ? 2 : 1;
  if (!isSameExpr(choice[3 - changed], node[0]) ||
      termsOf(node[0], choice[changed]).operands.empty())
    return false;
  const Expr condition = truth(choice[0]);
  ir::Block block =
      out_.capture([&] { places_.store(place, value(choice[changed]), choice.range); });
  if (condition) out_.branch(changed == 1 ? condition : ~condition, std::move(block));
  return true;
}

Value Lowering::update(const Node& node, Use use) {
  Place place = writablePlace(node[0]);
  // Adding to one part of a complex number is adding to the whole.
  Place whole = place;
  if (combineOf(node.op) == Combine::Add) whole.part = Place::Part::Whole;
  const bool accumulates = use == Use::Discard && isOutput(whole) && combineOf(node.op);
  Value old = accumulates ? Value{} : places_.read(place);
  if (node.kind == ExprKind::PostIncrement && use == Use::Value) old.expr = out_.freeze(old.expr);

  const Emitter::Point point = out_.here();
  Value operand =
      node.kind == ExprKind::Assign ? value(node[1]) : Value{context_.integer(1, Type::Int32)};
  rewindIndices(place, point);
  if (!place || !operand) return {};
  if (accumulates) {
    accumulate(place, node.op, operand, operationAt(node.word));
    return {};
  }
  old.expr = out_.valueAt(point, old.expr);
  // Wrapping makes this exact, and the variable then stays a direct operand of its own update.
  if (combineOf(node.op) && isInteger(place.type()) && isIntegral(operand.type()) &&
      place.type() == promoted(place.type())) {
    operand = {as(operand, place.type())};
  }
  const Value result =
      places_.store(place, applyBinary(node.op, old, operand, operationAt(node.word)), node.range);
  return node.kind == ExprKind::PostIncrement ? old : result;
}

[[gnu::noinline]] void Lowering::accumulate(const Place& place, Operator op, Value operand,
                                            const Operation& at) {
  const Value model = applyBinary(op, {context_.integer(0, place.type())}, operand, at);
  if (!model) return;
  if (keepsExactBits(model, place.type()) && isItemsOwn(place)) {
    places_.store(place, applyBinary(op, places_.read(place), operand, at), at.range);
    return;
  }
  const bool staysComplex = isComplex(place.type()) || place.type() == Type::Bool;
  Expr term = convertImplicitly(reporter_, operand,
                                staysComplex ? model.type() : partOf(model.type()), at.range);
  if (op == Operator::Subtract) term = -term;
  if (place.part != Place::Part::Whole) {
    const Expr nothing = ir::identityOf(context_, Combine::Add, term.type());
    term = place.part == Place::Part::Real ? complexOf(term, nothing) : complexOf(nothing, term);
  }
  out_.emit(ir::makeAccumulate(places_.elementOf(place), *combineOf(op), term));
}

[[gnu::noinline]] bool Lowering::accumulateSpelledOut(const Node& node, Place& place) {
  const Terms terms = termsOf(node[0], node[1]);
  if (terms.operands.empty()) return false;
  Names written;
  collectWrites(node[1], unit_.funcs, written);
  if (mayChange(scopes_, node[0], written)) return false;

  const std::vector<Value> operands = values(terms.operands);
  if (!std::ranges::all_of(operands, [](Value operand) { return bool(operand); })) return true;
  const bool accumulates = storesLoseNothing(place.type(), operands);
  Value total = accumulates ? Value{} : places_.read(place);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Node& step = *terms.operators[k];
    if (accumulates) {
      accumulate(place, step.op, operands[k], operationAt(step.word));
    } else if (total) {
      total = finish(applyBinary(step.op, total, operands[k], operationAt(step.word)), step);
    }
  }
  places_.store(place, total, node[1].range);
  return true;
}

[[gnu::noinline]] bool Lowering::accumulateExtremum(const Node& node, Place& place) {
  const Node& call = node[1];
  if (call.kind != ExprKind::Call || call.operands.size() != 3) return false;
  const std::string_view name = call[0].word.text;
  const bool isBuiltin = (isName(call[0], "min") || isName(call[0], "max")) &&
                         scopes_.find(name) == nullptr && !unit_.funcs.contains(name);
  const bool isFirst = isSameExpr(call[1], node[0]);
  if (!isBuiltin || (!isFirst && !isSameExpr(call[2], node[0]))) return false;
  Names written;
  collectWrites(call, unit_.funcs, written);
  if (mayChange(scopes_, node[0], written)) return false;

  const Value operand = value(call[isFirst ? 2 : 1]);
  if (!operand) return true;
  const Value element{context_.variable("element", place.type())};
  std::optional<Kind> kind = comparableKind(element, operand);
  if (kind && isComplex(kind->type)) {
    refuseType(operationAt(call[0].word), "real numbers", kind->type);
  } else if (!kind && isItemsOwn(place)) {
    places_.store(place,
                  extremum(name == "min" ? ir::Op::Min : ir::Op::Max, places_.read(place), operand),
                  call.range);
  } else {
    out_.emit(ir::makeAccumulate(places_.elementOf(place),
                                 name == "min" ? Combine::Min : Combine::Max,
                                 as(operand, kind ? kind->type : place.type())));
  }
  return true;
}

[[gnu::noinline]] Value Lowering::atomic(const Node& node, const Builtin& builtin, Use use) {
  const Node& target = node[1].kind == ExprKind::AddressOf ? node[1][0] : node[1];
  Place place = writablePlace(target);
  const Emitter::Point point = out_.here();
  const std::vector<Value> arguments = values(Nodes(node.operands).subspan(2));
  rewindIndices(place, point);
  if (!place) return {};
  if (!isOutput(place)) {
    reporter_
        .error("invalid-atomic", target.range, "`{}` takes an element of an output", builtin.name)
        .hint("a local belongs to one item, so plain operators are safe on it");
    return {};
  }
  const Type type = place.type();
  if (const std::string_view wanted = requirementOf(builtin, type); !wanted.empty()) {
    refuseType({reporter_, builtin.name, target.range}, wanted, type);
    return {};
  }
  std::vector<Expr> operands;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!arguments[k]) return {};
    operands.push_back(convertImplicitly(reporter_, arguments[k], type, node[k + 2].range));
  }
  const bool accumulates = use == Use::Discard && builtin.combine <= Combine::Xor;
  if (accumulates && isInteger(type) && !isIntegral(arguments[0].type()) && !isItemsOwn(place)) {
    reporter_
        .error("float-into-integer", node[2].range, "cannot accumulate a float into {}",
               nameOf(type))
        .hint(
            fmt::format("convert it with `{}(x)`, or give the output a float type", nameOf(type)));
  }
  if (builtin.name == "atomicSub") {
    operands[0] = ir::convert(-ir::convert(operands[0], computeTypeOf(type)), type);
  }
  const Expr old = use == Use::Value ? context_.variable("old", type) : Expr();
  out_.emit(ir::makeAtomic(old, places_.elementOf(place), builtin.combine, std::move(operands)));
  return {old};
}

}  // namespace ndk::sema

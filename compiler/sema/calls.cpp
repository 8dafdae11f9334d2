#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/floats.h"
#include "compiler/sema/format.h"
#include "compiler/sema/lowering.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using Form = Builtin::Form;

Lowering::Nodes argumentsOf(const syntax::Expr& call) {
  return Lowering::Nodes(call.operands).subspan(1);
}

}  // namespace

[[gnu::noinline]] Value Lowering::application(const Node& node, Use use) {
  const auto level = budget_.enter(Nesting::Brackets, node.range);
  const Application access = flatten(node);
  const Node& base = *access.base;
  if (scopes_.arrayNamed(base)) return places_.read(element(node, access));
  if (base.kind == ExprKind::Member && base.word.text == "shape" && scopes_.arrayNamed(base[0])) {
    return extent(node, access);
  }
  if (node.kind == ExprKind::Call && &node[0] == &base &&
      (base.kind == ExprKind::Name || base.kind == ExprKind::Instantiate)) {
    return callByName(node, use);
  }
  refuseCall(node, base);
  skim(access.arguments);
  return {};
}

Value Lowering::callByName(const Node& node, Use use) {
  const Node& callee = node[0];
  const std::string_view name = callee.word.text;
  const Symbol* symbol = scopes_.find(name);
  if (symbol == nullptr) {
    if (const auto func = unit_.funcs.find(name); func != unit_.funcs.end()) {
      return callFunc(node, *func->second, use);
    }
    if (const Builtin* builtin = findBuiltin(name)) return callBuiltin(node, *builtin, use);
  }
  const bool isType = symbol != nullptr ? symbol->kind == Symbol::Kind::Generic
                                        : syntax::builtinType(name).has_value();
  if (isType && callee.kind == ExprKind::Name) return construct(node);
  refuseCall(node, callee);
  skim(argumentsOf(node));
  return {};
}

[[gnu::noinline]] void Lowering::refuseCall(const Node& node, const Node& base) {
  const std::string_view name = base.word.text;
  const bool isNamed = base.kind == ExprKind::Name || base.kind == ExprKind::Instantiate;
  const Symbol* symbol = isNamed ? scopes_.find(name) : nullptr;
  const bool isFunction = isNamed && (unit_.funcs.contains(name) || findBuiltin(name) != nullptr ||
                                      syntax::builtinType(name));
  if (symbol != nullptr) {
    if (symbol->kind == Symbol::Kind::Invalid) return;
    if (symbol->kind == Symbol::Kind::Array) {
      reporter_.error("not-callable", base.range, "`{}` is an array, and takes no types", name);
      return;
    }
    const bool isScalar =
        symbol->kind == Symbol::Kind::Value || symbol->kind == Symbol::Kind::Place;
    Diagnostic& error =
        reporter_.error("not-callable", node.range, "`{}` is {}, not an array or a function", name,
                        isScalar ? "a scalar" : symbol->role);
    scopes_.noteDeclaration(error, name);
    if (isFunction) error.hint(fmt::format("it hides the function `{}`: rename it", name));
  } else if (isFunction) {
    reporter_.error("not-callable", node.range, "`{}` takes one list of arguments, in parentheses",
                    name);
  } else if (isNamed && !namedLiteral(name, context_)) {
    scopes_.reportUnknown(base.word);
  } else if (base.kind == ExprKind::Instantiate || value(base)) {
    reporter_.error("not-callable", node.range, "a number cannot be called or indexed")
        .hint("a product needs its `*`");
  }
}

void Lowering::skim(Nodes arguments) {
  for (const Node* argument : arguments) {
    const bool isPlain = argument->kind != ExprKind::String &&
                         argument->kind != ExprKind::Ellipsis &&
                         argument->kind != ExprKind::AddressOf && argument->kind != ExprKind::Name;
    if (isPlain) discard(*argument);
  }
}

[[gnu::noinline]] bool Lowering::hasArity(const Node& call, std::size_t arity) {
  const std::size_t given = argumentsOf(call).size();
  if (given == arity) return true;
  const std::string_view name = call[0].word.text;
  Diagnostic& error = reporter_.error("argument-count", call.range, "`{}` takes {} but is given {}",
                                      name, counted(arity, "argument"), given);
  if (const auto func = unit_.funcs.find(name); func != unit_.funcs.end()) {
    error.note(func->second->name.range, fmt::format("`{}` is declared here", name));
  }
  skim(argumentsOf(call));
  return false;
}

void Lowering::requireUnused(const Node& call, Use use) {
  if (use == Use::Discard) return;
  reporter_.error("not-a-value", call.range, "`{}` gives no value", call[0].word.text);
}

[[gnu::noinline]] Value Lowering::construct(const Node& node) {
  const MaybeType type = scopes_.typeNamed(node[0].word);
  if (argumentsOf(node).size() != 2 || (type && !isComplex(*type))) {
    return hasArity(node, 1) ? cast(node[1], type) : Value{};
  }
  const std::vector<Value> parts = values(argumentsOf(node));
  if (!type || !parts[0] || !parts[1]) return {};
  for (const Value part : parts) {
    if (!isComplex(part.type())) continue;
    refuseType(operationAt(node[0].word), "two real parts", part.type());
    return {};
  }
  return {complexOf(as(parts[0], partOf(*type)), as(parts[1], partOf(*type)))};
}

[[gnu::noinline]] Value Lowering::callBuiltin(const Node& node, const Builtin& builtin, Use use) {
  if (node[0].kind == ExprKind::Instantiate && builtin.form != Form::Bitcast) {
    reporter_.error("argument-count", node[0].range, "`{}` takes no types", builtin.name);
    return {};
  }
  if (builtin.form != Form::Printf && !hasArity(node, builtin.arity)) return {};
  switch (builtin.form) {
    case Form::Pure: {
      const std::vector<Value> arguments = values(argumentsOf(node));
      const bool areKnown = std::ranges::all_of(arguments, [](Value one) { return bool(one); });
      return areKnown ? builtin.apply(builtin, arguments, operationAt(node[0].word)) : Value{};
    }
    case Form::Split: return callSplit(node, builtin, use);
    case Form::Atomic: return atomic(node, builtin, use);
    case Form::Bitcast: return bitcast(node);
    case Form::Assert:
      out_.check(truth(node[1]), node.range,
                 "assertion failed: " + syntax::onOneLine(unit_.source, node[1].range));
      break;
    case Form::Printf: print(node); break;
  }
  requireUnused(node, use);
  return {};
}

[[gnu::noinline]] Value Lowering::callSplit(const Node& node, const Builtin& builtin, Use use) {
  Value x = value(node[1]);
  x.expr = out_.freeze(x.expr);
  std::vector<Place> places;
  for (const Node* target : argumentsOf(node).subspan(1)) {
    Place& place = places.emplace_back(
        writablePlace(target->kind == ExprKind::AddressOf ? (*target)[0] : *target));
    for (Expr& index : place.indices) index = out_.freeze(index);
  }
  const std::vector<Value> results = split(builtin, x, operationAt(node[0].word));
  for (std::size_t k = 0; k < places.size(); ++k)
    places_.store(places[k], results[k + 1], node.range);
  if (builtin.name == "sincos") requireUnused(node, use);
  return results[0];
}

[[gnu::noinline]] Value Lowering::bitcast(const Node& node) {
  Value x = value(node[1]);
  if (node[0].operands.size() != 1) {
    reporter_.error("argument-count", node[0].range, "`bitcast` takes 1 type")
        .hint("write `bitcast<uint32>(x)`");
    return {};
  }
  const MaybeType type = scopes_.typeNamed(node[0][0].word);
  if (!x || !type) return {};
  // A literal takes the float type of the size that is asked for.
  if (x.isWeak && isFloat(x.type()) && sizeOf(*type) == 4) x = {as(x, Type::Float32)};
  if (x.type() == *type) return {x.expr};
  for (const Type side : {x.type(), *type}) {
    if (isInteger(side) || isFloat(side)) continue;
    refuseType(operationAt(node[0].word), "integers and floats", side);
    return {};
  }
  if (sizeOf(x.type()) == sizeOf(*type)) return {ir::bitcast(x.expr, *type)};
  reporter_.error("type-mismatch", node.range, "cannot bitcast {} to {}: their sizes differ",
                  nameOf(x.type()), nameOf(*type));
  return {};
}

[[gnu::noinline]] void Lowering::print(const Node& node) {
  if (node.operands.size() < 2 || node[1].kind != ExprKind::String) {
    reporter_.error("invalid-format", node.range, "`printf` starts with a string literal");
    return;
  }
  const Nodes sources = argumentsOf(node).subspan(1);
  const auto isNumber = [](const Node* source) { return source->kind != ExprKind::String; };
  std::vector<const Node*> numbers;
  std::ranges::copy_if(sources, std::back_inserter(numbers), isNumber);
  const std::vector<Value> results = values(numbers);
  auto next = results.begin();
  std::vector<PrintArgument> arguments;
  for (const Node* source : sources) {
    arguments.push_back({source, isNumber(source) ? *next++ : Value{}});
  }
  if (auto stmt = lowerPrint(node[1], arguments, reporter_)) out_.emit(std::move(*stmt));
}

}  // namespace ndk::sema

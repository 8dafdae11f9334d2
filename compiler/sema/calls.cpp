#include "compiler/sema/calls.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/sema/accesses.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/array_library.h"
#include "compiler/sema/assignments.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/format.h"
#include "compiler/sema/funcs.h"
#include "compiler/sema/kernel_calls.h"
#include "compiler/sema/literal_traps.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/views.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using Form = Builtin::Form;

Nodes argumentsOf(const syntax::Expr& call) { return Nodes(call.operands).subspan(1); }

/// Looks for errors in the arguments of a call that is itself in error.
void skim(Context& cx, Nodes arguments) {
  for (const Node* argument : arguments) {
    const bool isPlain = argument->kind != ExprKind::String &&
                         argument->kind != ExprKind::Ellipsis &&
                         argument->kind != ExprKind::AddressOf && argument->kind != ExprKind::Name;
    if (isPlain && !isSlice(argument) && rankOf(cx, *argument) == 0) lowerEffects(cx, *argument);
  }
}

[[gnu::noinline]] void refuseCall(Context& cx, const Node& node, const Node& base) {
  const std::string_view name = base.word.text;
  const bool isNamed = base.kind == ExprKind::Name || base.kind == ExprKind::Instantiate;
  const Symbol* symbol = isNamed ? cx.scopes.find(name) : nullptr;
  const bool isFunction = isNamed && (cx.unit.funcs.contains(name) ||
                                      findBuiltin(name) != nullptr || syntax::builtinType(name));
  if (symbol != nullptr) {
    if (symbol->kind == Symbol::Kind::Invalid) return;
    if (symbol->kind == Symbol::Kind::Array) {
      cx.reporter.error("not-callable", base.range, "`{}` is an array, and takes no types", name);
      return;
    }
    const bool isScalar =
        symbol->kind == Symbol::Kind::Value || symbol->kind == Symbol::Kind::Place;
    Diagnostic& error =
        cx.reporter.error("not-callable", node.range, "`{}` is {}, not an array or a function",
                          name, isScalar ? "a scalar" : symbol->role);
    cx.scopes.noteDeclaration(error, name);
    if (isFunction) error.hint(fmt::format("it hides the function `{}`: rename it", name));
  } else if (isFunction) {
    cx.reporter.error("not-callable", node.range,
                      "`{}` takes one list of arguments, in parentheses", name);
  } else if (isNamed && !namedLiteral(name, cx.exprs)) {
    cx.scopes.reportUnknown(base.word, /*mayBeLocal=*/false);
  } else if (base.kind == ExprKind::Member && !lowerExpr(cx, base)) {
    return;
  } else if (base.kind == ExprKind::Member ||
             (isNamed && (name != "pi" || node.operands.size() == 1))) {
    Diagnostic& error =
        cx.reporter.error("not-callable", node.range, "`{}` is a value, not a function", name);
    if (name == "size" && node.operands.size() > 1) {
      error.hint("the size of one dim is `x.shape[0]`");
    } else if (node.operands.size() == 1 || node[1].kind == ExprKind::String) {
      error.hint("leave out the parentheses");
    }
  } else if (base.kind == ExprKind::Instantiate || lowerExpr(cx, base)) {
    cx.reporter.error("not-callable", node.range, "a number cannot be called or indexed")
        .hint("a product needs its `*`");
  }
}

[[gnu::noinline]] Value callType(Context& cx, const Node& node) {
  const std::vector<Value> parts = lowerExprs(cx, argumentsOf(node));
  return construct(cx, node, parts);
}

[[gnu::noinline]] Value callSplit(Context& cx, const Node& node, const Builtin& builtin, Use use) {
  Value x = lowerExpr(cx, node[1]);
  x.expr = cx.out.freeze(x.expr);
  std::vector<Place> places;
  for (const Node* target : argumentsOf(node).subspan(1)) {
    Place& place = places.emplace_back(
        lowerWritablePlace(cx, target->kind == ExprKind::AddressOf ? (*target)[0] : *target));
    for (Expr& index : place.indices) index = cx.out.freeze(index);
  }
  const std::vector<Value> results = split(builtin, x, operationAt(cx, node[0].word));
  for (std::size_t k = 0; k < places.size(); ++k)
    cx.places.store(places[k], results[k + 1], node.range);
  if (builtin.name == "sincos") requireUnused(cx, node, use);
  return results[0];
}

[[gnu::noinline]] Value bitcast(Context& cx, const Node& node, MaybeType type) {
  Value x = lowerExpr(cx, node[1]);
  if (!x || !type) return {};
  // A literal takes the float type of the size that is asked for.
  if (x.isWeak && isFloat(x.type()) && sizeOf(*type) == 4) x = {as(x, Type::Float32)};
  if (x.type() == *type) return {x.expr};
  for (const Type side : {x.type(), *type}) {
    if (isInteger(side) || isFloat(side)) continue;
    refuseType(operationAt(cx, node[0].word), "integers and floats", side);
    return {};
  }
  if (sizeOf(x.type()) == sizeOf(*type)) return {ir::bitcast(x.expr, *type)};
  cx.reporter.error("type-mismatch", node.range, "cannot bitcast {} to {}: their sizes differ",
                    nameOf(x.type()), nameOf(*type));
  return {};
}

[[gnu::noinline]] void print(Context& cx, const Node& node) {
  if (node.operands.size() < 2 || node[1].kind != ExprKind::String) {
    cx.reporter.error("invalid-format", node.range, "`printf` starts with a string literal");
    return;
  }
  const Nodes sources = argumentsOf(node).subspan(1);
  const auto isNumber = [](const Node* source) { return source->kind != ExprKind::String; };
  std::vector<const Node*> numbers;
  std::ranges::copy_if(sources, std::back_inserter(numbers), isNumber);
  const std::vector<Value> results = lowerExprs(cx, numbers);
  auto next = results.begin();
  std::vector<PrintArgument> arguments;
  for (const Node* source : sources) {
    arguments.push_back({source, isNumber(source) ? *next++ : Value{}});
  }
  if (auto stmt = lowerPrint(node[1], arguments, cx.reporter)) cx.out.emit(std::move(*stmt));
}

[[gnu::noinline]] void check(Context& cx, const Node& node) {
  const bool hasMessage = node.operands.size() == 3;
  if (hasMessage && node[2].kind != ExprKind::String)
    cx.reporter.error("type-mismatch", node[2].range,
                      "the message of `assert` is a string literal");
  const std::string message = hasMessage ? std::string(node[2].word.text)
                                         : syntax::onOneLine(cx.unit.source, node[1].range);
  cx.out.check(lowerCondition(cx, node[1]), node.range, "assertion failed: " + message);
}

[[gnu::noinline]] Value callBuiltin(Context& cx, const Node& node, const Builtin& builtin,
                                    Use use) {
  const std::optional<Operation> at = checkCall(cx, node, builtin);
  if (!at) return {};
  switch (builtin.form) {
    case Form::Pure: {
      const std::vector<Value> arguments = lowerExprs(cx, argumentsOf(node));
      const bool areKnown = std::ranges::all_of(arguments, [](Value one) { return bool(one); });
      return areKnown ? applyBuiltin(node, builtin, arguments, *at) : Value{};
    }
    case Form::Limit: return at->type ? limitOf(builtin, *at->type, cx.exprs, *at) : Value{};
    case Form::Split: return callSplit(cx, node, builtin, use);
    case Form::Atomic: return lowerAtomic(cx, node, builtin, use);
    case Form::Bitcast: return bitcast(cx, node, at->type);
    case Form::Assert: check(cx, node); break;
    case Form::Printf: print(cx, node); break;
  }
  requireUnused(cx, node, use);
  return {};
}

[[gnu::noinline]] Value callOnArrays(Context& cx, const Node& node, const Callee& callee, Use use) {
  if (callee.kernel != nullptr) return callKernel(cx, node, *callee.kernel, use);
  if (callee.arrayBuiltin->name != "swap")
    return requireScalar(cx, callArrayBuiltin(cx, node, *callee.arrayBuiltin), node);
  if (hasArity(cx, node, 2)) lowerSwap(cx, node);
  requireUnused(cx, node, use);
  return {};
}

Value callByName(Context& cx, const Node& node, Use use) {
  const Callee callee = calleeOf(cx, node);
  if (callee.func != nullptr) return callFunc(cx, node, *callee.func, use);
  if (callee.builtin != nullptr) return callBuiltin(cx, node, *callee.builtin, use);
  if (callee.isType) return callType(cx, node);
  if (callee.kernel != nullptr || callee.arrayBuiltin != nullptr)
    return callOnArrays(cx, node, callee, use);
  refuseCall(cx, node, node[0]);
  skim(cx, argumentsOf(node));
  return {};
}

}  // namespace

Value lowerApplication(Context& cx, const Node& node, Use use) {
  const auto level = cx.budget.enter(Nesting::Brackets, node.range);
  const Application access = flatten(node);
  const Node& base = *access.base;
  if (isPlainAccess(cx, access)) return cx.places.read(lowerElement(cx, node, access));
  if (base.kind == ExprKind::Member && base.word.text == "shape" &&
      (cx.scopes.arrayNamed(base[0]) || rankOf(cx, base[0]) > 0)) {
    return lowerExtent(cx, node, access);
  }
  if (takesPart(cx, node)) return cx.places.read(lowerPart(cx, node, lowerView(cx, node)));
  if (node.kind == ExprKind::Call && &node[0] == &base &&
      (base.kind == ExprKind::Name || base.kind == ExprKind::Instantiate)) {
    return callByName(cx, node, use);
  }
  refuseCall(cx, node, base);
  skim(cx, access.arguments);
  return {};
}

Value construct(Context& cx, const Node& call, std::span<const Value> parts) {
  const MaybeType type = cx.scopes.typeNamed(call[0].word);
  if (parts.size() != 2 || (type && !isComplex(*type)))
    return hasArity(cx, call, 1) && parts[0] && type ? Value{as(parts[0], *type)} : Value{};
  if (!type || !parts[0] || !parts[1]) return {};
  for (const Value part : parts) {
    if (!isComplex(part.type())) continue;
    refuseType(operationAt(cx, call[0].word), "two real parts", part.type());
    return {};
  }
  return {complexOf(as(parts[0], partOf(*type)), as(parts[1], partOf(*type)))};
}

std::optional<Operation> checkCall(Context& cx, const Node& call, const Builtin& builtin) {
  using Typed = Builtin::Typed;
  Operation at = operationAt(cx, call[0].word);
  const Nodes types = call[0].operands;
  if (builtin.typed == Typed::Never && !types.empty()) {
    cx.reporter.error("argument-count", call[0].range, "`{}` takes no types", at.name);
    return std::nullopt;
  }
  if (types.size() > 1 || (builtin.typed == Typed::Always && types.empty())) {
    cx.reporter.error("argument-count", call[0].range, "`{}` takes 1 type", at.name)
        .hint(fmt::format("write `{}<{}>(...)`", at.name,
                          builtin.form == Form::Bitcast ? "uint32" : "float32"));
    return std::nullopt;
  }
  if (builtin.form != Form::Printf && !hasArity(cx, call, builtin.arity, builtin.optional))
    return std::nullopt;
  if (!types.empty()) at.type = cx.scopes.typeNamed(types[0]->word);
  return at;
}

Value applyBuiltin(const Node& call, const Builtin& builtin, std::span<const Value> arguments,
                   const Operation& at) {
  if (!call[0].operands.empty() && !at.type) return {};
  const Value result = builtin.apply(builtin, arguments, at);
  if (result && !at.type) checkLiterals(arguments, result.type(), at);
  return result;
}

bool hasArity(Context& cx, const Node& call, std::size_t arity, std::size_t optional,
              std::string_view hint) {
  const std::size_t given = argumentsOf(call).size();
  if (arity <= given && given <= arity + optional) return true;
  const std::string_view name = call[0].word.text;
  Diagnostic& error =
      cx.reporter.error("argument-count", call.range, "`{}` takes {}{} but is given {}", name,
                        optional > 0 ? fmt::format("{} to ", arity) : "",
                        counted(arity + optional, "argument"), given);
  if (const auto* func = cx.unit.funcs.find(name))
    error.note((*func)->name.range, fmt::format("`{}` is declared here", name));
  if (!hint.empty()) error.hint(std::string(hint));
  skim(cx, argumentsOf(call));
  return false;
}

void requireUnused(Context& cx, const Node& call, Use use) {
  if (use == Use::Discard) return;
  cx.reporter.error("not-a-value", call.range, "`{}` gives no value", call[0].word.text);
}

}  // namespace ndk::sema

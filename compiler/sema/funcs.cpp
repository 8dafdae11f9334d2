#include "compiler/sema/funcs.h"

#include "compiler/sema/accesses.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/reductions.h"
#include "compiler/sema/shapes.h"
#include "compiler/sema/statements.h"
#include "compiler/sema/views.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

/// Sets the array of `argument`, or its elements. Gives the rank, after any leading dims.
std::optional<std::size_t> lowerArrayArgument(Context& cx, const Node& node,
                                              const Variable& parameter, Argument& argument) {
  const bool isWritten = parameter.isReference;
  if (const View named = cx.scopes.arrayNamed(node)) {
    if (isWritten && !named->isWritable) {
      refuseWrite(cx, node, *cx.scopes.find(node));
      return std::nullopt;
    }
    argument.array = named;
    return cx.indexing.rankAfterLeading(*named);
  }
  const ArrayValue value =
      isWritten && rankOf(cx, node) > 0
          ? valueOf(cx, lowerWritableView(cx, node), node.range)
          : lowerArrayBefore(cx, node, {}, syntax::builtinType(parameter.type.text));
  if (!value) return std::nullopt;
  argument.array = value.view;
  if (!value.view) argument.elements = value;
  return value.rank();
}

/// The name of the func or built-in that `call` gives to parameter `k`; or nothing.
std::string_view functionGiven(Context& cx, const Node& call, const syntax::Func& func,
                               std::size_t k) {
  const Node& node = call[k + 1];
  if (node.kind != ExprKind::Name || !mayTakeFunction(func, func.parameters[k])) return {};
  if (const Symbol* symbol = cx.scopes.find(node)) return symbol->function;
  if (const auto* given = cx.unit.funcs.find(node.word.text)) {
    if (!cx.unit.inlines) cx.calls.push_back({*given, node.range});
    return node.word.text;
  }
  const Builtin* builtin = findBuiltin(node.word.text);
  return builtin != nullptr && builtin->form == Builtin::Form::Pure ? node.word.text : "";
}

[[gnu::noinline]] std::vector<Argument> lowerArguments(Context& cx, const Node& call,
                                                       const syntax::Func& func) {
  std::vector<Argument> given;
  for (std::size_t k = 0; k < func.parameters.size(); ++k) {
    // An expression is read before a later argument can change it.
    const Names written = k > 0 ? writesOf(call[k + 1], cx.unit.callees) : Names();
    for (Argument& earlier : given) {
      if (earlier.elements && mayChange(cx.scopes, *earlier.source, written))
        earlier.elements = materialise(cx, earlier.elements, earlier.source->range);
    }
    const std::string_view function = functionGiven(cx, call, func, k);
    given.push_back(function.empty() ? lowerArgument(cx, call[k + 1], func.parameters[k])
                                     : Argument{.source = &call[k + 1], .function = function});
  }
  return given;
}

Argument placeholder(Context& cx, const Variable& parameter) {
  limitRank(parameter, 0, cx.reporter);
  if (parameter.value != nullptr) {
    cx.reporter.error("invalid-initial-value", parameter.value->range,
                      "a func's parameter has no default value");
  }
  const MaybeType type = syntax::builtinType(parameter.type.text);
  Argument result;
  if (parameter.shape.empty() && !parameter.isReference) {
    if (type) result.value = {cx.undecided.fresh(cx.exprs, parameter.name.text, *type)};
    return result;
  }
  // It is taken for an output, on which the most is allowed.
  ArrayView view{.id = cx.out.addArray({.isOutput = true}), .type = type};
  view.hasLeading = hasLeading(parameter);
  view.isWritable = true;
  for (std::size_t d = 0; d < dimsOf(parameter).size(); ++d) {
    view.shape.push_back(cx.undecided.fresh(cx.exprs, parameter.name.text, Type::Int64));
  }
  const auto array = std::make_shared<ArrayView>(std::move(view));
  if (parameter.shape.empty()) {
    result.place = {.wholeType = type, .array = array};
  } else {
    result.array = array;
  }
  return result;
}

/// The local that takes the result of `func`, if that is an array. Its dummies must be in scope.
View newResult(Context& cx, const syntax::Func& func, MaybeType type) {
  if (func.resultShape.empty()) return nullptr;
  limitRank({.name = func.name, .shape = func.resultShape}, 0, cx.reporter);
  std::vector<Expr> shape;
  for (const Node* dim : func.resultShape) shape.push_back(lowerLocalDim(cx, *dim, func.name.text));
  return newLocal(cx, func.name, type, std::move(shape), Start::Undefined);
}

bool mayCall(Context& cx, const Node& node, const syntax::Func& func) {
  if (cx.mode != Mode::Body) {
    cx.reporter.error("not-constant", node.range, "a func can be called only in a body");
    return false;
  }
  if (!cx.unit.inlines) cx.calls.push_back({&func, node.range});
  return hasArity(cx, node, func.parameters.size());
}

std::pair<Value, View> inlineCall(Context& cx, const Node& node, const syntax::Func& func,
                                  std::span<const Argument> given, std::size_t errors) {
  return enterFunc(cx, node, func, given, errors, [&](const FuncInstance& instance) {
    return isReduction(func) ? applyReduction(cx, instance)
                             : lowerFuncBody(cx, func, instance.resultType, instance.resultArray);
  });
}

ArrayValue mapFunc(Context& cx, const Node& node, const syntax::Func& func) {
  std::vector<Argument> given;
  std::vector<ArrayValue> mapped;
  for (std::size_t k = 0; k < func.parameters.size(); ++k) {
    const bool isScalar = func.parameters[k].shape.empty();
    const std::string_view function = functionGiven(cx, node, func, k);
    if (isScalar && function.empty())
      mapped.push_back(lowerArrayBefore(cx, node[k + 1], Nodes(node.operands).subspan(k + 2)));
    Argument& argument =
        given.emplace_back(isScalar ? Argument{.source = &node[k + 1], .function = function}
                                    : lowerArgument(cx, node[k + 1], func.parameters[k]));
    const auto type = syntax::builtinType(func.parameters[k].type.text);
    if (argument.elements)
      argument = {.source = argument.source,
                  .array = materialise(cx, argument.elements, node.range, type).view};
  }
  const auto apply = [&cx, &node, &func, given](std::span<const Value> elements) {
    std::vector<Argument> arguments = given;
    auto next = elements.begin();
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (func.parameters[k].shape.empty() && arguments[k].function.empty())
        arguments[k].value = (next++)->mapped([&](Expr part) { return cx.out.freeze(part); });
    }
    return inlineCall(cx, node, func, arguments, cx.reporter.errorCount()).first;
  };
  ArrayValue result = mapElements(cx, std::move(mapped), node, apply);
  result.isCostly = true;
  return result;
}

}  // namespace

std::pair<Value, View> enterFunc(Context& cx, const Node& node, const syntax::Func& func,
                                 std::span<const Argument> given, std::size_t errors,
                                 const std::function<Value(const FuncInstance&)>& lower) {
  const std::vector<MaybeType> generics =
      deduceGenerics(cx, node, func.generics, func.parameters, given);
  const auto level = cx.budget.enter(Nesting::Calls, node.range);
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  const MaybeType resultType = bindParameters(cx, func, generics, given);
  const View array = newResult(cx, func, resultType);
  if (!cx.unit.inlines || cx.reporter.errorCount() != errors)
    return {{resultType ? cx.undecided.fresh(cx.exprs, func.name.text, *resultType) : Expr()},
            array};

  const bool isInKernel = cx.budget.depth(Nesting::Calls) == 1;
  if (isInKernel) cx.reporter.call = node.range;
  const Value result = lower({func, generics, resultType, array});
  if (isInKernel) cx.reporter.call.reset();
  return {result, array};
}

Argument lowerArgument(Context& cx, const Node& node, const Variable& parameter) {
  Argument result{&node};
  const Node& target = parameter.isReference && node.kind == ExprKind::AddressOf ? node[0] : node;
  if (parameter.shape.empty() && parameter.isReference) {
    result.place = lowerWritablePlace(cx, target);
    for (Expr& index : result.place.indices) index = cx.out.freeze(index);
    return result;
  }
  if (parameter.shape.empty()) {
    result.value = lowerExpr(cx, node).mapped(
        [&](Expr part) { return cx.out.freeze(part, parameter.name.text); });
    result.axis = cx.scopes.bareAxis(node);
    return result;
  }
  const std::optional<std::size_t> rank = lowerArrayArgument(cx, target, parameter, result);
  const bool isLeading = result.array && result.array->hasLeading;
  if (!rank || (isLeading == hasLeading(parameter) && rank == dimsOf(parameter).size()))
    return result;
  Diagnostic& error =
      rank == 0 && !isLeading
          ? cx.reporter.error("rank-mismatch", node.range, "`{}` takes an array, not a scalar",
                              parameter.name.text)
          : cx.reporter.error("rank-mismatch", node.range, "`{}` has {}{}, but `{}` takes {}{}",
                              syntax::onOneLine(cx.unit.source, target.range),
                              isLeading ? "`...` and " : "", counted(*rank, "dim"),
                              parameter.name.text, hasLeading(parameter) ? "`...` and " : "",
                              dimsOf(parameter).size());
  error.note(parameter.name.range, "the parameter is declared here");
  return {&node};
}

Value callFunc(Context& cx, const Node& node, const syntax::Func& func, Use use) {
  if (!func.resultShape.empty()) return requireScalar(cx, callFuncOnArrays(cx, node, func), node);
  const std::size_t errors = cx.reporter.errorCount();
  if (!mayCall(cx, node, func)) return {};
  if (isVoid(func)) requireUnused(cx, node, use);
  return inlineCall(cx, node, func, lowerArguments(cx, node, func), errors).first;
}

ArrayValue callFuncOnArrays(Context& cx, const Node& node, const syntax::Func& func) {
  const std::size_t errors = cx.reporter.errorCount();
  if (!mayCall(cx, node, func)) return {};
  if (isVoid(func)) {
    requireUnused(cx, node, Use::Value);
    return {};
  }
  if (func.resultShape.empty()) return mapFunc(cx, node, func);
  const View array = inlineCall(cx, node, func, lowerArguments(cx, node, func), errors).second;
  ArrayValue result = valueOf(cx, array, node.range);
  result.isFresh = static_cast<bool>(result);
  return result;
}

std::vector<CallSite> checkFunc(Unit& unit, const syntax::Func& func) {
  ir::Kernel unused;
  Context cx(unit, unused);
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  std::vector<Argument> given;
  for (const Variable& parameter : func.parameters) given.push_back(placeholder(cx, parameter));
  const std::vector<MaybeType> generics(func.generics.size());
  const MaybeType resultType = bindParameters(cx, func, generics, given);
  const View resultArray = newResult(cx, func, resultType);
  checkFuncAttributes(cx, {func, generics, resultType, resultArray});
  // Not even the ranks in such a body are known before it is given its functions.
  if (indirectCallsOf(func).empty()) lowerFuncBody(cx, func, resultType, resultArray);
  if (!isVoid(func) && mayFallThrough(*func.body)) {
    const std::uint32_t end = func.body->range.end;
    cx.reporter.error("missing-return", {end - 1, end}, "`{}` can reach its end without a `return`",
                      func.name.text);
  }
  return std::move(cx.calls);
}

}  // namespace ndk::sema

#include "compiler/sema/funcs.h"

#include "compiler/sema/accesses.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/parameters.h"
#include "compiler/sema/shapes.h"
#include "compiler/sema/statements.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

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
  const auto array = cx.scopes.arrayNamed(target);
  if (!array) {
    if (!lowerExpr(cx, node)) return result;
    cx.reporter
        .error("rank-mismatch", node.range, "`{}` takes an array, not a scalar",
               parameter.name.text)
        .note(parameter.name.range, "the parameter is declared here");
    return result;
  }
  const std::size_t rank = cx.indexing.rankAfterLeading(*array);
  if (array->hasLeading != hasLeading(parameter) || rank != dimsOf(parameter).size()) {
    cx.reporter
        .error("rank-mismatch", node.range, "`{}` has {}{}, but `{}` takes {}{}", target.word.text,
               array->hasLeading ? "`...` and " : "", counted(rank, "dim"), parameter.name.text,
               hasLeading(parameter) ? "`...` and " : "", dimsOf(parameter).size())
        .note(parameter.name.range, "the parameter is declared here");
  } else if (parameter.isReference && !array->isWritable) {
    refuseWrite(cx, target, *cx.scopes.find(target.word.text));
  } else {
    result.array = array;
  }
  return result;
}

[[gnu::noinline]] std::vector<Argument> lowerArguments(Context& cx, const Node& call,
                                                       const syntax::Func& func) {
  std::vector<Argument> given;
  for (std::size_t k = 0; k < func.parameters.size(); ++k) {
    given.push_back(lowerArgument(cx, call[k + 1], func.parameters[k]));
  }
  return given;
}

[[gnu::noinline]] std::vector<MaybeType> deduceGenerics(Context& cx, const Node& call,
                                                        const syntax::Func& func,
                                                        std::span<const Argument> arguments) {
  std::vector<MaybeType> types;
  for (const Node* given : call[0].operands) types.push_back(cx.scopes.typeNamed(given->word));
  if (types.size() > func.generics.size()) {
    cx.reporter.error("argument-count", call[0].range, "`{}` takes {} but is given {}",
                      func.name.text, counted(func.generics.size(), "type"), types.size());
  }
  for (std::size_t g = types.size(); g < func.generics.size(); ++g) {
    // An array or a reference fixes the type; values settle on the one that they would compute in.
    MaybeType exact;
    std::optional<Kind> common;
    bool isMentioned = false, isKnown = true;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (func.parameters[k].type.text != func.generics[g].text) continue;
      isMentioned = true;
      if (!exact) exact = arguments[k].exactType();
      const Value value = arguments[k].value;
      isKnown = isKnown && value;
      if (!value) continue;
      const bool isSame =
          !common || (common->type == value.type() && common->isWeak == value.isWeak);
      common = isSame ? kindOf(value) : commonKind(*common, kindOf(value));
    }
    types.push_back(exact ? exact : common && isKnown ? common->type : MaybeType());
    if (isMentioned) continue;
    cx.reporter
        .error("unbound-generic", call[0].range, "no argument says what type `{}` is",
               func.generics[g].text)
        .hint(fmt::format("give it in the call: `{}<float32>(...)`", func.name.text));
  }
  return types;
}

Argument placeholder(Context& cx, const Variable& parameter) {
  limitRank(parameter, 0, cx.reporter);
  if (parameter.value != nullptr) {
    cx.reporter.error("invalid-initial-value", parameter.value->range,
                      "a parameter has no default value");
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

}  // namespace

Value callFunc(Context& cx, const Node& node, const syntax::Func& func, Use use) {
  if (cx.mode != Mode::Body) {
    cx.reporter.error("not-constant", node.range, "a func can be called only in a body");
    return {};
  }
  const std::size_t errors = cx.reporter.errorCount();
  if (!cx.unit.inlines) cx.calls.push_back({&func, node.range});
  if (!hasArity(cx, node, func.parameters.size())) return {};
  if (isVoid(func)) requireUnused(cx, node, use);
  const std::vector<Argument> given = lowerArguments(cx, node, func);
  const std::vector<MaybeType> generics = deduceGenerics(cx, node, func, given);

  const auto level = cx.budget.enter(Nesting::Calls, node.range);
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  const MaybeType resultType = bindParameters(cx, func, generics, given);
  if (!cx.unit.inlines || cx.reporter.errorCount() != errors) {
    return {resultType ? cx.undecided.fresh(cx.exprs, func.name.text, *resultType) : Expr()};
  }
  const bool isInKernel = cx.budget.depth(Nesting::Calls) == 1;
  if (isInKernel) cx.reporter.call = node.range;
  const Value result = lowerFuncBody(cx, func, resultType);
  if (isInKernel) cx.reporter.call.reset();
  return result;
}

std::vector<CallSite> checkFunc(Unit& unit, const syntax::Func& func) {
  ir::Kernel unused;
  Context cx(unit, unused);
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  std::vector<Argument> given;
  for (const Variable& parameter : func.parameters) given.push_back(placeholder(cx, parameter));
  const std::vector<MaybeType> generics(func.generics.size());
  lowerFuncBody(cx, func, bindParameters(cx, func, generics, given));
  if (!isVoid(func) && mayFallThrough(*func.body)) {
    const std::uint32_t end = func.body->range.end;
    cx.reporter.error("missing-return", {end - 1, end}, "`{}` can reach its end without a `return`",
                      func.name.text);
  }
  return std::move(cx.calls);
}

}  // namespace ndk::sema

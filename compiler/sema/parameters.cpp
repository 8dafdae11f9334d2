#include "compiler/sema/parameters.h"

#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/attributes.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/shapes.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

void bindDim(Context& cx, std::string_view callee, bool isKernel, const GivenDim& given) {
  const auto& [node, actual, variable, argument] = given;
  const Node& dim = *node;
  const syntax::Name& parameter = variable->name;
  std::vector<Symbol*> fresh;
  forEachValueName(dim, [&](const syntax::Name& name) {
    if (cx.scopes.find(name.text) != nullptr) return;
    const Expr dummy = cx.undecided.fresh(cx.exprs, name.text, Type::Int64);
    cx.scopes.declare(name, {Symbol::Kind::Value, "a dummy", {}, {dummy}});
    fresh.push_back(&cx.scopes.innermost(name.text));
  });
  Expr wanted = lowerSize(cx, dim, "invalid-shape");
  if (!fresh.empty()) {
    const Expr unknown = fresh[0]->value.expr;
    const Expr solution =
        wanted && fresh.size() == 1 ? solveFor(unknown, wanted, actual ? actual : unknown) : Expr();
    if (wanted && !solution) {
      cx.reporter.error("invalid-shape", dim.range, "no argument can bind the dummies of this dim")
          .hint("give each a dim of its own, or make it an integer parameter");
    }
    for (Symbol* symbol : fresh) symbol->value = {actual ? solution : Expr()};
    if (!solution || !actual || wanted == unknown) return;
    const Expr slope = ir::substitute(wanted, {{unknown, cx.exprs.integer(1)}}) -
                       ir::substitute(wanted, {{unknown, cx.exprs.integer(0)}});
    if (isKernel && argument != nullptr)
      cx.out.checkSizes(
          le(0, solution), argument->range,
          fmt::format("`{}` is too small for the `{}` that `{}` takes for `{}`",
                      syntax::onOneLine(cx.unit.source, argument->range),
                      syntax::onOneLine(cx.unit.source, dim.range), callee, parameter.text));
    if (slope.is(1) || slope.is(-1)) return;
    wanted = ir::substitute(wanted, {{unknown, solution}});
  }
  if (!wanted || !actual || argument == nullptr || wanted == actual) return;
  const std::string text = syntax::onOneLine(cx.unit.source, dim.range);
  if (wanted.integer() && actual.integer()) {
    cx.reporter
        .error("shape-mismatch", argument->range, "this array has size {} where `{}` takes {}",
               *actual.integer(), parameter.text, *wanted.integer())
        .note(dim.range, "the size is set here");
    return;
  }
  std::string message =
      fmt::format("the size of `{}` is not the `{}` that `{}` takes for `{}`",
                  syntax::onOneLine(cx.unit.source, argument->range), text, callee, parameter.text);
  if (isKernel) {
    cx.out.checkSizes(eq(wanted, actual), argument->range, std::move(message));
  } else {
    cx.out.check(eq(wanted, actual), argument->range, std::move(message));
  }
}

void bindShapes(Context& cx, const syntax::Func& func, std::span<const Argument> arguments) {
  std::vector<GivenDim> given;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Nodes dims = dimsOf(func.parameters[k]);
    const std::span<const Expr> shape = arguments[k].shape();
    for (std::size_t d = 0; d < dims.size(); ++d) {
      if (dims[d]->kind == ExprKind::AnySize) continue;
      const Expr actual = shape.empty() ? Expr() : shape.last(dims.size())[d];
      given.push_back({dims[d], actual, &func.parameters[k], arguments[k].source});
    }
  }
  bindDims(cx, func.name.text, false, std::move(given));
}

void bindBoundary(Context& cx, const Variable& parameter) {
  if (parameter.attributes.empty()) return;
  Symbol& symbol = cx.scopes.innermost(parameter.name.text);
  if (symbol.kind == Symbol::Kind::Invalid) return;
  ArrayView view = symbol.array ? *symbol.array : ArrayView{};
  ArrayAttributes attributes = readAttributes(cx, parameter, Owner::FuncParameter, view);
  if (attributes.boundary.empty()) return;
  view.boundary = std::move(attributes.boundary);
  view.outside = attributes.outside;
  symbol.array = std::make_shared<ArrayView>(std::move(view));
}

/// A value that the body leaves alone needs no variable, so a constant stays one.
void copyWrittenValues(Context& cx, const syntax::Func& func) {
  for (const Variable& parameter : func.parameters) {
    Symbol& symbol = cx.scopes.innermost(parameter.name.text);
    if (symbol.kind != Symbol::Kind::Value || parameter.isConst ||
        !cx.unit.writes.of(*func.body).contains(parameter.name.text)) {
      continue;
    }
    symbol.kind = Symbol::Kind::Place;
    symbol.axis = -1;
    if (!symbol.value) continue;
    symbol.place = {.wholeType = symbol.value.type(),
                    .variable = cx.out.variable(parameter.name.text, symbol.value.expr)};
  }
}

}  // namespace

Symbol bindParameter(Context& cx, const Variable& parameter, const Argument& argument) {
  if (!argument.function.empty())
    return {.kind = Symbol::Kind::Function, .role = "a function", .function = argument.function};
  const MaybeType type = cx.scopes.typeNamed(parameter.type);
  const SourceRange range = argument.source != nullptr ? argument.source->range : SourceRange{};
  Symbol symbol{.role = parameter.isConst ? "const" : "a parameter"};
  if (parameter.shape.empty() && !parameter.isReference) {
    symbol.kind = Symbol::Kind::Value;
    symbol.value = {convertImplicitly(cx.reporter, argument.value, type, range)};
    symbol.axis = argument.axis;
    return symbol;
  }
  if (argument.elements) {
    const ArrayValue copy = materialise(cx, argument.elements, range, type);
    return copy ? bindParameter(cx, parameter, {.source = argument.source, .array = copy.view})
                : symbol;
  }
  if (type && argument.exactType() && type != argument.exactType()) {
    cx.reporter
        .error("type-mismatch", range, "`{}` takes {} by reference, but this is {}",
               parameter.name.text, nameOf(*type), nameOf(*argument.exactType()))
        .note(parameter.name.range, "the parameter is declared here");
  } else if (parameter.shape.empty()) {
    symbol.kind = Symbol::Kind::Place;
    symbol.place = argument.place;
  } else if (argument.array) {
    ArrayView view = *argument.array;
    view.isWritable = parameter.isReference && !parameter.isConst;
    symbol.kind = Symbol::Kind::Array;
    symbol.array = std::make_shared<ArrayView>(std::move(view));
  }
  return symbol;
}

void bindDims(Context& cx, std::string_view callee, bool isKernel, std::vector<GivenDim> dims) {
  // Bare names bind first; then whichever dim has the fewest dummies left.
  const auto difficulty = [&](const GivenDim& one) -> std::size_t {
    if (one.dim->kind == ExprKind::Name) return 0;
    Names unbound;
    forEachValueName(*one.dim, [&](const syntax::Name& name) {
      cx.budget.countWork(name.range);
      if (cx.scopes.find(name.text) == nullptr) unbound.insert(name.text);
    });
    return 1 + unbound.size();
  };
  while (!dims.empty()) {
    const auto next = std::ranges::min_element(dims, {}, difficulty);
    bindDim(cx, callee, isKernel, *next);
    dims.erase(next);
  }
}

std::vector<MaybeType> deduceGenerics(Context& cx, const Node& call,
                                      std::span<const syntax::Name> generics,
                                      std::span<const Variable> parameters,
                                      std::span<const Argument> arguments) {
  std::vector<MaybeType> types;
  for (const Node* given : call[0].operands) types.push_back(cx.scopes.typeNamed(given->word));
  if (types.size() > generics.size()) {
    cx.reporter.error("argument-count", call[0].range, "`{}` takes {} but is given {}",
                      call[0].word.text, counted(generics.size(), "type"), types.size());
  }
  for (std::size_t g = types.size(); g < generics.size(); ++g) {
    // An array or a reference fixes the type; values settle on the one that they would compute in.
    MaybeType exact;
    std::optional<Kind> common;
    bool isMentioned = false, isKnown = true;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (parameters[k].type.text != generics[g].text) continue;
      isMentioned = true;
      if (!exact) exact = arguments[k].exactType();
      Value value = arguments[k].value;
      const ArrayValue& elements = arguments[k].elements;
      if (elements) cx.out.capture([&] { value = elements.at(newIndices(cx, elements.rank())); });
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
               generics[g].text)
        .hint(fmt::format("give it in the call: `{}<float32>(...)`", call[0].word.text));
  }
  return types;
}

void declareGenerics(Context& cx, std::span<const syntax::Name> names,
                     std::span<const MaybeType> types) {
  for (std::size_t g = 0; g < names.size(); ++g)
    cx.scopes.declare(names[g],
                      {.kind = Symbol::Kind::Generic, .role = "a generic", .type = types[g]});
}

MaybeType bindParameters(Context& cx, const syntax::Func& func, std::span<const MaybeType> generics,
                         std::span<const Argument> arguments) {
  declareGenerics(cx, func.generics, generics);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!arguments[k].function.empty())
      cx.scopes.innermost(func.parameters[k].type.text).kind = Symbol::Kind::Function;
  }
  const MaybeType resultType = isVoid(func) ? MaybeType() : cx.scopes.typeNamed(func.result);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    cx.budget.countWork(func.parameters[k].name.range);
    cx.scopes.declare(func.parameters[k].name, bindParameter(cx, func.parameters[k], arguments[k]));
  }
  bindShapes(cx, func, arguments);
  for (const Variable& parameter : func.parameters) bindBoundary(cx, parameter);
  copyWrittenValues(cx, func);
  return resultType;
}

}  // namespace ndk::sema

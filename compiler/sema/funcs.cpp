#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/attributes.h"
#include "compiler/sema/lowering.h"
#include "compiler/sema/shapes.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {

using syntax::ExprKind;
using syntax::Variable;

/// What a parameter is given. The parameter's form says which member counts.
struct Lowering::Argument {
  const Node* source = nullptr;  ///< Null while the func is checked without a caller.
  Value value;
  int axis = -1;
  Place place;
  std::shared_ptr<const ArrayView> array;

  /// The type, unless it is passed by value and so can be converted.
  MaybeType exactType() const { return array ? array->type : place ? place.type() : MaybeType(); }
};

namespace {

bool isVoid(const syntax::Func& func) { return func.result.text == "void"; }

}  // namespace

[[gnu::noinline]] Value Lowering::callFunc(const Node& node, const syntax::Func& func, Use use) {
  if (mode_ != Mode::Body) {
    reporter_.error("not-constant", node.range, "a func can be called only in a body");
    return {};
  }
  const std::size_t errors = reporter_.errorCount();
  if (!unit_.inlines) calls_.push_back({&func, node.range});
  if (!hasArity(node, func.parameters.size())) return {};
  if (isVoid(func)) requireUnused(node, use);
  const std::vector<Argument> given = arguments(node, func);
  const std::vector<MaybeType> generics = deduceGenerics(node, func, given);

  const auto level = budget_.enter(Nesting::Calls, node.range);
  const Scopes::Guard scope(scopes_, Scopes::Kind::Func);
  const MaybeType resultType = bindParameters(func, generics, given);
  if (!unit_.inlines || reporter_.errorCount() != errors) {
    return {resultType ? undecided_.fresh(context_, func.name.text, *resultType) : Expr()};
  }
  const bool isInKernel = budget_.depth(Nesting::Calls) == 1;
  if (isInKernel) reporter_.call = node.range;
  const Value result = funcBody(func, resultType);
  if (isInKernel) reporter_.call.reset();
  return result;
}

[[gnu::noinline]] std::vector<Lowering::Argument> Lowering::arguments(const Node& call,
                                                                      const syntax::Func& func) {
  std::vector<Argument> given;
  for (std::size_t k = 0; k < func.parameters.size(); ++k) {
    given.push_back(argument(call[k + 1], func.parameters[k]));
  }
  return given;
}

Lowering::Argument Lowering::argument(const Node& node, const Variable& parameter) {
  Argument result{&node};
  const Node& target = parameter.isReference && node.kind == ExprKind::AddressOf ? node[0] : node;
  if (parameter.shape.empty() && parameter.isReference) {
    result.place = writablePlace(target);
    for (Expr& index : result.place.indices) index = out_.freeze(index);
    return result;
  }
  if (parameter.shape.empty()) {
    result.value =
        value(node).mapped([&](Expr part) { return out_.freeze(part, parameter.name.text); });
    result.axis = scopes_.bareAxis(node);
    return result;
  }
  const auto array = scopes_.arrayNamed(target);
  if (!array) {
    if (!value(node)) return result;
    reporter_
        .error("rank-mismatch", node.range, "`{}` takes an array, not a scalar",
               parameter.name.text)
        .note(parameter.name.range, "the parameter is declared here");
    return result;
  }
  const std::size_t rank = indexing_.rankAfterLeading(*array);
  if (array->hasLeading != hasLeading(parameter) || rank != dimsOf(parameter).size()) {
    reporter_
        .error("rank-mismatch", node.range, "`{}` has {}{}, but `{}` takes {}{}", target.word.text,
               array->hasLeading ? "`...` and " : "", counted(rank, "dim"), parameter.name.text,
               hasLeading(parameter) ? "`...` and " : "", dimsOf(parameter).size())
        .note(parameter.name.range, "the parameter is declared here");
  } else if (parameter.isReference && !array->isWritable) {
    refuseWrite(target, *scopes_.find(target.word.text));
  } else {
    result.array = array;
  }
  return result;
}

[[gnu::noinline]] std::vector<MaybeType> Lowering::deduceGenerics(
    const Node& call, const syntax::Func& func, std::span<const Argument> arguments) {
  std::vector<MaybeType> types;
  for (const Node* given : call[0].operands) types.push_back(scopes_.typeNamed(given->word));
  if (types.size() > func.generics.size()) {
    reporter_.error("argument-count", call[0].range, "`{}` takes {} but is given {}",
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
    reporter_
        .error("unbound-generic", call[0].range, "no argument says what type `{}` is",
               func.generics[g].text)
        .hint(fmt::format("give it in the call: `{}<float32>(...)`", func.name.text));
  }
  return types;
}

[[gnu::noinline]] MaybeType Lowering::bindParameters(const syntax::Func& func,
                                                     std::span<const MaybeType> generics,
                                                     std::span<const Argument> arguments) {
  for (std::size_t g = 0; g < func.generics.size(); ++g) {
    scopes_.declare(func.generics[g],
                    {.kind = Symbol::Kind::Generic, .role = "a generic", .type = generics[g]});
  }
  const MaybeType resultType = isVoid(func) ? MaybeType() : scopes_.typeNamed(func.result);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    budget_.countWork(func.parameters[k].name.range);
    scopes_.declare(func.parameters[k].name, bindParameter(func.parameters[k], arguments[k]));
  }
  bindShapes(func, arguments);
  for (const Variable& parameter : func.parameters) bindBoundary(parameter);

  // A value that the body leaves alone needs no variable, so a constant stays one.
  for (const Variable& parameter : func.parameters) {
    Symbol& symbol = scopes_.innermost(parameter.name.text);
    if (symbol.kind != Symbol::Kind::Value || parameter.isConst ||
        !unit_.writes.of(*func.body).contains(parameter.name.text)) {
      continue;
    }
    symbol.kind = Symbol::Kind::Place;
    symbol.axis = -1;
    if (!symbol.value) continue;
    symbol.place = {.wholeType = symbol.value.type(),
                    .variable = out_.variable(parameter.name.text, symbol.value.expr)};
  }
  return resultType;
}

Symbol Lowering::bindParameter(const Variable& parameter, const Argument& argument) {
  const MaybeType type = scopes_.typeNamed(parameter.type);
  const SourceRange range = argument.source != nullptr ? argument.source->range : SourceRange{};
  Symbol symbol{.role = parameter.isConst ? "const" : "a parameter"};
  if (parameter.shape.empty() && !parameter.isReference) {
    symbol.kind = Symbol::Kind::Value;
    symbol.value = {convertImplicitly(reporter_, argument.value, type, range)};
    symbol.axis = argument.axis;
    return symbol;
  }
  if (type && argument.exactType() && type != argument.exactType()) {
    reporter_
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

void Lowering::bindShapes(const syntax::Func& func, std::span<const Argument> arguments) {
  struct Pending {
    const Node* dim;
    Expr actual;
    std::size_t parameter;
  };
  const std::vector<Variable>& parameters = func.parameters;
  std::vector<Pending> pending;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Nodes dims = dimsOf(parameters[k]);
    const ArrayView* array = arguments[k].array.get();
    for (std::size_t d = 0; d < dims.size(); ++d) {
      if (dims[d]->kind == ExprKind::AnySize) continue;
      const Expr actual =
          array != nullptr ? array->shape[array->shape.size() - dims.size() + d] : Expr();
      pending.push_back({dims[d], actual, k});
    }
  }
  // Bare names bind first; then whichever dim has the fewest dummies left.
  const auto difficulty = [&](const Pending& one) -> std::size_t {
    if (one.dim->kind == ExprKind::Name) return 0;
    Names unbound;
    forEachValueName(*one.dim, [&](const syntax::Name& name) {
      budget_.countWork(name.range);
      if (scopes_.find(name.text) == nullptr) unbound.insert(name.text);
    });
    return 1 + unbound.size();
  };
  while (!pending.empty()) {
    const auto next = std::ranges::min_element(pending, {}, difficulty);
    bindDim(func, *next->dim, next->actual, parameters[next->parameter].name,
            arguments[next->parameter].source);
    pending.erase(next);
  }
}

void Lowering::bindDim(const syntax::Func& func, const Node& dim, Expr actual,
                       const syntax::Name& parameter, const Node* argument) {
  std::vector<Symbol*> fresh;
  forEachValueName(dim, [&](const syntax::Name& name) {
    if (scopes_.find(name.text) != nullptr) return;
    scopes_.declare(
        name,
        {Symbol::Kind::Value, "a dummy", {}, {undecided_.fresh(context_, name.text, Type::Int64)}});
    fresh.push_back(&scopes_.innermost(name.text));
  });
  Expr wanted = size(dim, "invalid-shape");
  if (!fresh.empty()) {
    const Expr unknown = fresh[0]->value.expr;
    const Expr solution =
        wanted && fresh.size() == 1 ? solveFor(unknown, wanted, actual ? actual : unknown) : Expr();
    if (wanted && !solution) {
      reporter_.error("invalid-shape", dim.range, "no argument can bind the dummies of this dim")
          .hint("give each a dim of its own, or make it an integer parameter");
    }
    for (Symbol* symbol : fresh) symbol->value = {actual ? solution : Expr()};
    if (!solution || !actual || wanted == unknown) return;
    const Expr slope = ir::substitute(wanted, {{unknown, context_.integer(1)}}) -
                       ir::substitute(wanted, {{unknown, context_.integer(0)}});
    if (slope.is(1) || slope.is(-1)) return;
    wanted = ir::substitute(wanted, {{unknown, solution}});
  }
  if (!wanted || !actual || argument == nullptr || wanted == actual) return;
  const std::string text = syntax::onOneLine(unit_.source, dim.range);
  if (wanted.integer() && actual.integer()) {
    reporter_
        .error("shape-mismatch", argument->range, "this array has size {} where `{}` takes {}",
               *actual.integer(), parameter.text, *wanted.integer())
        .note(dim.range, "the size is set here");
    return;
  }
  out_.check(eq(wanted, actual), argument->range,
             fmt::format("the size of `{}` is not the `{}` that `{}` takes for `{}`",
                         argument->word.text, text, func.name.text, parameter.text));
}

void Lowering::bindBoundary(const Variable& parameter) {
  if (parameter.attributes.empty()) return;
  Symbol& symbol = scopes_.innermost(parameter.name.text);
  if (symbol.kind == Symbol::Kind::Invalid) return;
  ArrayView view = symbol.array ? *symbol.array : ArrayView{};
  ArrayAttributes attributes =
      readAttributes(parameter, Owner::FuncParameter, view, *this, reporter_);
  if (attributes.boundary.empty()) return;
  view.boundary = std::move(attributes.boundary);
  view.outside = attributes.outside;
  symbol.array = std::make_shared<ArrayView>(std::move(view));
}

Lowering::Argument Lowering::placeholder(const Variable& parameter) {
  limitRank(parameter, 0, reporter_);
  if (parameter.value != nullptr) {
    reporter_.error("invalid-initial-value", parameter.value->range,
                    "a parameter has no default value");
  }
  const MaybeType type = syntax::builtinType(parameter.type.text);
  Argument result;
  if (parameter.shape.empty() && !parameter.isReference) {
    if (type) result.value = {undecided_.fresh(context_, parameter.name.text, *type)};
    return result;
  }
  // It is taken for an output, on which the most is allowed.
  ArrayView view{.id = out_.addArray({.isOutput = true}), .type = type};
  view.hasLeading = hasLeading(parameter);
  view.isWritable = true;
  for (std::size_t d = 0; d < dimsOf(parameter).size(); ++d) {
    view.shape.push_back(undecided_.fresh(context_, parameter.name.text, Type::Int64));
  }
  const auto array = std::make_shared<ArrayView>(std::move(view));
  if (parameter.shape.empty()) {
    result.place = {.wholeType = type, .array = array};
  } else {
    result.array = array;
  }
  return result;
}

std::vector<CallSite> Lowering::checkFunc(const syntax::Func& func) {
  const Scopes::Guard scope(scopes_, Scopes::Kind::Func);
  std::vector<Argument> given;
  for (const Variable& parameter : func.parameters) given.push_back(placeholder(parameter));
  const std::vector<MaybeType> generics(func.generics.size());
  funcBody(func, bindParameters(func, generics, given));
  if (!isVoid(func) && mayFallThrough(*func.body)) {
    const std::uint32_t end = func.body->range.end;
    reporter_.error("missing-return", {end - 1, end}, "`{}` can reach its end without a `return`",
                    func.name.text);
  }
  return std::move(calls_);
}

}  // namespace ndk::sema

#include "compiler/sema/reductions.h"

#include "compiler/ir/user_operators.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/ownership.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/statements.h"
#include "compiler/sema/views.h"

namespace ndk::sema {
namespace {

constexpr std::string_view kRule = "invalid-reduction";

std::vector<Expr> shapeOf(const FuncInstance& instance) {
  return instance.resultArray ? instance.resultArray->shape : std::vector<Expr>();
}

std::vector<Place> elementsOf(const View& array, SourceRange range) {
  std::vector<Place> elements;
  for (const std::vector<Expr>& indices : allIndices(array->shape))
    elements.push_back(elementOf(array, indices, range));
  return elements;
}

/// The array's own shape need be no constant: the call checks that it is the operator's.
std::vector<Expr> readAll(Context& cx, const FuncInstance& instance, const View& array,
                          SourceRange range) {
  std::vector<Expr> values;
  for (const std::vector<Expr>& indices : allIndices(shapeOf(instance)))
    values.push_back(cx.places.read(elementOf(array, indices, range)).expr);
  return values;
}

/// What the call gives the parameter at `position`. The operator must be settled.
std::vector<Expr> operandOf(Context& cx, const FuncInstance& instance, std::size_t position) {
  const syntax::Name& name = instance.func.parameters[position].name;
  const Symbol& symbol = *cx.scopes.find(name.text);
  if (symbol.kind == Symbol::Kind::Place) return {cx.places.read(symbol.place).expr};
  if (!symbol.array || !isKnown(symbol.array->shape)) return {symbol.value.expr};
  return readAll(cx, instance, symbol.array, name.range);
}

/// False if the type or the shape is unknown, or does not suit an operator.
bool isSettled(Context& cx, const FuncInstance& instance) {
  const std::vector<Expr> shape = shapeOf(instance);
  if (!instance.resultType || !isKnown(shape)) return false;
  if (isWrittenOut(shape)) return true;
  if (std::ranges::any_of(shape, [&](Expr dim) { return cx.undecided.covers(dim); })) return false;
  cx.reporter.error(kRule, instance.func.name.range,
                    "a `@reduction` takes scalars, or arrays of a constant size of 1 to 16");
  return false;
}

/// Empty after an error.
std::vector<Expr> identityOf(Context& cx, const FuncInstance& instance) {
  const Node& node = *instance.func.attributes[0].arguments[0];
  const View& array = instance.resultArray;
  std::vector<Expr> values;
  ir::Block code = cx.out.capture([&] {
    ArrayValue all = lowerArrayFor(cx, node, array);
    all = array ? stretch(cx, all, valueOf(cx, array, node.range), node.range)
                : scalarValue(requireScalar(cx, all, node));
    for (const std::vector<Expr>& indices : allIndices(shapeOf(instance))) {
      const Value value = all ? all.at(indices) : Value{};
      values.push_back(convertImplicitly(cx.reporter, value, instance.resultType, node.range));
    }
  });
  if (!isKnown(values)) return {};
  const auto isConstant = [](Expr value) { return value.op() == ir::Op::Constant; };
  if (computeInVariables(cx.kernel, code, values) && std::ranges::all_of(values, isConstant))
    return values;
  cx.reporter.error("not-constant", node.range, "an identity must be known at compile time");
  return {};
}

/// Lowers the body on new variables, which it adds to the parameters of `made`.
void lowerOnParameters(Context& cx, const FuncInstance& instance, ir::UserOperator& made) {
  const syntax::Func& func = instance.func;
  const MaybeType type = instance.resultType;
  const auto newArray = [&](const syntax::Name& name) {
    return instance.resultArray ? newLocal(cx, name, type, shapeOf(instance), Start::Undefined)
                                : View();
  };
  std::vector<Argument> given;
  for (const syntax::Variable& parameter : func.parameters) {
    const auto next = [&] {
      return Value{
          made.parameters.emplace_back(cx.exprs.variable(std::string(parameter.name.text), *type))};
    };
    const View array = newArray(parameter.name);
    given.push_back({.value = array ? Value{} : next(), .array = array});
    for (const Place& element :
         array ? elementsOf(array, parameter.name.range) : std::vector<Place>())
      cx.places.store(element, next(), parameter.name.range);
  }
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  bindParameters(cx, func, instance.generics, given);
  const View array = newArray(func.name);
  const Value scalar = lowerFuncBody(cx, func, type, array);
  made.results = array ? readAll(cx, instance, array, func.name.range) : std::vector{scalar.expr};
}

/// The number of the operator, which is added to the kernel if it is new; or -1 if it is unknown.
/// A `reversed` one takes its operands the other way round.
int operatorFor(Context& cx, const FuncInstance& instance, bool reversed) {
  if (!isSettled(cx, instance)) return -1;
  std::vector<std::uint32_t> form{reversed ? 1U : 0U};
  for (const Expr dim : shapeOf(instance)) form.push_back(dim.id());
  const auto [entry, isNew] =
      cx.operators.try_emplace({&instance.func, *instance.resultType, form}, -1);
  if (!isNew) return entry->second;

  ir::UserOperator made{.name = std::string(instance.func.name.text),
                        .identity = identityOf(cx, instance)};
  made.body = cx.out.capture([&] { lowerOnParameters(cx, instance, made); });
  if (made.identity.empty() || !isKnown(made.results)) return -1;
  if (!computeInVariables(cx.kernel, made.body, made.results)) {
    cx.reporter
        .error(kRule, instance.func.name.range, "`{}` must be computed from its two values alone",
               made.name)
        .hint(
            "a `@reduction` cannot print, and indexes arrays only by constants or by loops of "
            "constant length");
    return -1;
  }
  if (reversed)
    std::ranges::rotate(made.parameters, made.parameters.begin() + std::ssize(made.results));
  cx.kernel.operators.push_back(std::move(made));
  return entry->second = static_cast<int>(cx.kernel.operators.size()) - 1;
}

bool hasFormOfOperator(const syntax::Func& func) {
  const auto isSame = [](const Node* a, const Node* b) { return isSameExpr(*a, *b); };
  const auto isLikeResult = [&](const syntax::Variable& parameter) {
    return !parameter.isReference && parameter.type.text == func.result.text &&
           std::ranges::equal(parameter.shape, func.resultShape, isSame);
  };
  return func.parameters.size() == 2 && std::ranges::all_of(func.parameters, isLikeResult);
}

/// `own` stands for the `elements` as an argument, of which only the type and the shape count.
bool accumulate(Context& cx, const Node& node, const std::vector<Place>& elements,
                const Argument& own) {
  const Node& call = node[1];
  const syntax::Func* func = calleeOf(cx, call).func;
  if (func == nullptr || !isReduction(*func) || !cx.unit.inlines || call.operands.size() != 3 ||
      func->resultShape.size() != own.shape().size() || !isShared(cx, elements[0]))
    return false;
  const std::size_t other = isSameExpr(call[1], node[0]) ? 1 : 0;
  if (!isSameExpr(call[2 - other], node[0]) ||
      mayChange(cx.scopes, node[0], writesOf(call, cx.unit.callees)))
    return false;
  const Combiner combiner{ir::Combine::User, func};
  if (isItemsOwn(cx, elements[0]) && claimPlainUpdate(cx, elements[0], combiner)) return false;
  noteAccumulation(cx, elements[0], combiner);

  const std::size_t errors = cx.reporter.errorCount();
  std::array given{own, own};
  given[1 - other].source = call.operands[2 - other];
  given[other] = lowerArgument(cx, call[other + 1], func->parameters[other]);
  bool fits = true;
  enterFunc(cx, call, *func, given, errors, [&](const FuncInstance& instance) {
    fits = !instance.resultType || instance.resultType == elements[0].type();
    const int id = fits ? operatorFor(cx, instance, other == 0) : -1;
    const std::vector<Expr> operand =
        id >= 0 ? operandOf(cx, instance, other) : std::vector<Expr>();
    for (std::size_t k = 0; k < operand.size() && isKnown(operand); ++k) {
      ir::Stmt update =
          makeAccumulate(cx.places.elementOf(elements[k]), ir::Combine::User, operand[k]);
      update.userOperator = id;
      cx.out.emit(std::move(update));
    }
    return Value{};
  });
  if (!fits) {
    cx.reporter
        .error("type-mismatch", call.range,
               "`{}` does not work in {}, which is the type that it updates here", func->name.text,
               nameOf(elements[0].type()))
        .hint("give the func, its other operand and its target one type");
  }
  return true;
}

}  // namespace

void checkFuncAttributes(Context& cx, const FuncInstance& instance) {
  const syntax::Func& func = instance.func;
  const std::size_t errors = cx.reporter.errorCount();
  for (const syntax::Attribute& attribute : func.attributes) {
    if (attribute.name.text != "reduction" || &attribute != func.attributes.data()) {
      cx.reporter.error("invalid-attribute", attribute.range,
                        "a func takes only one attribute, `@reduction`");
    } else if (attribute.arguments.size() != 1) {
      cx.reporter.error(kRule, attribute.range, "`@reduction` takes the identity of the operator")
          .hint("write `@reduction(0)`, or for an array `@reduction({0, 0, 0})`");
    } else if (!hasFormOfOperator(func)) {
      cx.reporter
          .error(kRule, func.name.range,
                 "a `@reduction` takes two values of the type that it returns")
          .hint(fmt::format("write `func T {}(T a, T b)`", func.name.text));
    }
  }
  if (isReduction(func) && cx.reporter.errorCount() == errors && isSettled(cx, instance))
    identityOf(cx, instance);
}

Value applyReduction(Context& cx, const FuncInstance& instance) {
  const syntax::Func& func = instance.func;
  const int id = operatorFor(cx, instance, false);
  if (id < 0) return {};
  const std::vector<Expr> left = operandOf(cx, instance, 0), right = operandOf(cx, instance, 1);
  if (!isKnown(left) || !isKnown(right)) return {};
  ir::Block code;
  const std::vector<Expr> results = applyOperator(id, left, right, code);
  cx.out.append(std::move(code));
  if (!instance.resultArray) return {results[0]};
  const std::vector<Place> elements = elementsOf(instance.resultArray, func.name.range);
  for (std::size_t k = 0; k < elements.size(); ++k)
    cx.places.store(elements[k], {results[k]}, func.name.range);
  return {};
}

bool accumulateByReduction(Context& cx, const Node& node, const Place& target) {
  return accumulate(cx, node, {target}, {.value = {cx.exprs.integer(0, target.type())}});
}

bool accumulateByReduction(Context& cx, const Node& node, const View& target) {
  return target && target->type && isKnown(target->shape) && isWrittenOut(target->shape) &&
         accumulate(cx, node, elementsOf(target, node[0].range), {.array = target});
}

}  // namespace ndk::sema

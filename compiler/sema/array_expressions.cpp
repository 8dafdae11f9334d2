#include "compiler/sema/array_expressions.h"

#include <iterator>
#include <ranges>

#include "compiler/ir/algebra.h"
#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/array_library.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/funcs.h"
#include "compiler/sema/kernel_calls.h"
#include "compiler/sema/library.h"
#include "compiler/sema/literal_traps.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/views.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Operator;
using Values = std::span<const Value>;

/// Repeats all of `operands` to one shape, and gives an array of that shape with no elements yet.
/// Nothing if one is unknown, or they do not fit.
std::optional<ArrayValue> align(Context& cx, std::span<ArrayValue> operands, SourceRange range) {
  if (!std::ranges::all_of(operands, &ArrayValue::operator bool)) return std::nullopt;
  const ArrayValue& widest = *std::ranges::max_element(operands, {}, &ArrayValue::rank);
  ArrayValue model{.shape = widest.shape, .room = widest.room};
  for (const ArrayValue& operand : operands) {
    for (std::size_t own = 0, dim = model.rank() - operand.rank(); dim < model.rank();
         ++own, ++dim) {
      // Of two sizes that must be equal, a fixed one is the better name, and a constant the best.
      const Expr size = operand.shape[own];
      const bool isBetter =
          size.integer() || (model.room[dim] != model.shape[dim] && operand.room[own] == size);
      if (!model.shape[dim].is(1) && (size.is(1) || !isBetter)) continue;
      model.shape[dim] = size;
      model.room[dim] = operand.room[own];
    }
  }
  for (ArrayValue& operand : operands) {
    operand = stretch(cx, operand, model, range);
    if (!operand) return std::nullopt;
    model.isCostly |= operand.isCostly;
  }
  return model;
}

/// Only the arm that an element chooses is evaluated for it.
ArrayValue chooseElements(Context& cx, std::vector<ArrayValue> operands, const Node& node) {
  std::optional<ArrayValue> result = align(cx, operands, node.range);
  if (!result) return {};
  result->at = [&cx, operands = std::move(operands), &node](Indices indices) {
    const Value condition = operands[0].at(indices);
    std::array<Value, 2> arms;
    std::array<ir::Block, 2> blocks;
    for (std::size_t arm = 0; arm < 2; ++arm)
      blocks[arm] = cx.out.capture([&] { arms[arm] = operands[arm + 1].at(indices); });
    return finishValue(cx, choose(cx, condition ? as(condition, Type::Bool) : Expr(), arms, blocks),
                       node);
  };
  return std::move(*result);
}

/// With a scalar condition, the scalar parts of the other arm are not evaluated either.
ArrayValue chooseArm(Context& cx, const ArrayValue& condition, std::array<ArrayValue, 2> arms,
                     std::array<ir::Block, 2>& blocks, const Node& node) {
  if (!arms[0] || !arms[1]) return {};
  // This only finds the shape and the type; each arm's own branch checks that it fits.
  ArrayValue model;
  cx.out.capture([&] { model = chooseElements(cx, {condition, arms[0], arms[1]}, node); });
  if (!model) return {};
  if (model.room != model.shape) model.room.assign(model.rank(), Expr());
  const View result = newLocalLike(cx, {"temporary", node.range}, elementType(cx, model), model);
  if (!result) return {};
  for (std::size_t arm = 0; arm < 2; ++arm)
    ir::append(blocks[arm],
               cx.out.capture([&] { assignArray(cx, result, arms[arm], node.range); }));
  cx.out.branch(as(condition.at({}), Type::Bool), std::move(blocks[0]), std::move(blocks[1]));
  return valueOf(cx, result, node.range);
}

/// `arm` lowers the value for a condition that holds, at 0, or that does not, at 1.
ArrayValue conditional(Context& cx, const Node& node, const std::function<ArrayValue(int)>& arm) {
  const Nodes operands = node.operands;
  const ArrayValue condition = lowerArrayBefore(cx, node[0], operands.subspan(1));
  const bool runsBoth = node.kind == ExprKind::Conditional && condition.rank() > 0;
  std::array<ArrayValue, 2> arms;
  std::array<ir::Block, 2> blocks;
  blocks[0] = cx.out.capture(
      [&] { arms[0] = runsBoth ? lowerArrayBefore(cx, node[1], operands.last(1)) : arm(0); });
  blocks[1] = cx.out.capture([&] { arms[1] = arm(1); });
  if (condition && condition.rank() == 0 && !(isPure(blocks[0]) && isPure(blocks[1])))
    return chooseArm(cx, condition, std::move(arms), blocks, node);
  for (ir::Block& block : blocks) cx.out.append(std::move(block));
  return chooseElements(cx, {condition, arms[0], arms[1]}, node);
}

ArrayValue converted(Context& cx, const Node& node, const Node& operand, MaybeType type) {
  return mapElements(cx, {lowerArray(cx, operand)}, node,
                     [type](Values x) { return type ? Value{as(x[0], *type)} : Value{}; });
}

ArrayValue binary(Context& cx, const Node& node) {
  if (node.op == Operator::Comma) {
    lowerEffects(cx, node[0]);
    return lowerArray(cx, node[1]);
  }
  if (node.op == Operator::LogicalAnd || node.op == Operator::LogicalOr) {
    const bool isOr = node.op == Operator::LogicalOr;
    return conditional(cx, node, [&](int arm) {
      return (arm == 0) == isOr ? scalarValue({cx.exprs.boolean(isOr)})
                                : converted(cx, node, node[1], Type::Bool);
    });
  }
  checkComparison(cx.reporter, node);
  return mapElements(cx, lowerArrays(cx, node.operands), node, [&cx, &node](Values x) {
    return applyBinary(node.op, x[0], x[1], operationAt(cx, node.word));
  });
}

ArrayValue application(Context& cx, const Node& node) {
  const Nodes arguments = Nodes(node.operands).subspan(1);
  const Callee callee = calleeOf(cx, node);
  if (callee.func != nullptr) return callFuncOnArrays(cx, node, *callee.func);
  if (callee.kernel != nullptr) return callKernelForValue(cx, node, *callee.kernel, nullptr);
  if (callee.arrayBuiltin != nullptr) return callArrayBuiltin(cx, node, *callee.arrayBuiltin);
  if (callee.isType) {
    return mapElements(cx, lowerArrays(cx, arguments), node,
                       [&cx, &node](Values x) { return construct(cx, node, x); });
  }
  const Builtin* builtin = callee.builtin;
  if (builtin == nullptr) return valueOf(cx, lowerView(cx, node), node.range);
  const std::optional<Operation> at = checkCall(cx, node, *builtin);
  if (!at) return {};
  return mapElements(cx, lowerArrays(cx, arguments), node, [&node, builtin, at = *at](Values x) {
    return applyBuiltin(node, *builtin, x, at);
  });
}

[[gnu::noinline]] ArrayValue dispatch(Context& cx, const Node& node) {
  switch (node.kind) {
    case ExprKind::Unary:
      return mapElements(cx, {lowerArray(cx, node[0])}, node, [&cx, &node](Values x) {
        return applyUnary(node.op, x[0], operationAt(cx, node.word));
      });
    case ExprKind::Binary: return binary(cx, node);
    case ExprKind::Conditional:
      return conditional(cx, node,
                         [&](int arm) { return lowerArray(cx, *node.operands[arm + 1]); });
    case ExprKind::Cast: return converted(cx, node, node[0], cx.scopes.typeNamed(node.word));
    case ExprKind::Member:
      return mapElements(cx, {lowerArray(cx, node[0])}, node,
                         [&node](Values z) { return partNamed(z[0], node.word.text); });
    case ExprKind::List: return stack(cx, lowerArrays(cx, node.operands), node);
    case ExprKind::Name: return valueOf(cx, lowerView(cx, node), node.range);
    default: return application(cx, node);
  }
}

/// The type that the elements of `parts` have together, and whether all of them are weak.
std::optional<Kind> commonKindOf(Context& cx, std::span<const ArrayValue> parts) {
  std::optional<Kind> kind;
  for (const ArrayValue& part : parts) {
    Value element;
    cx.out.capture([&] { element = part.at(newIndices(cx, part.rank())); });
    if (!element) return std::nullopt;
    const bool isSame = !kind || (kind->type == element.type() && kind->isWeak == element.isWeak);
    kind = isSame ? kindOf(element) : commonKind(*kind, kindOf(element));
  }
  return kind;
}

/// Each entry goes straight to `type`, not by way of one that it has in common with the others.
ArrayValue listOf(Context& cx, const Node& list, Type type) {
  const auto level = cx.budget.enter(Nesting::Operators, list.range);
  const auto isList = [](const Node* entry) { return entry->kind == ExprKind::List; };
  std::vector<ArrayValue> parts;
  if (std::ranges::all_of(list.operands, isList)) {
    for (const Node* row : list.operands) parts.push_back(listOf(cx, *row, type));
    return stack(cx, std::move(parts), list);
  }
  for (ArrayValue& part : lowerArrays(cx, list.operands)) {
    const Node& entry = list[parts.size()];
    parts.push_back(mapElements(cx, {std::move(part)}, entry, [&cx, &entry, type](Values x) {
      return Value{convertImplicitly(cx.reporter, x[0], type, entry.range)};
    }));
  }
  return stack(cx, std::move(parts), list);
}

}  // namespace

ArrayValue lowerArray(Context& cx, const Node& node) {
  if (rankOf(cx, node) == 0)
    return scalarValue(lowerExpr(cx, node).mapped([&](Expr part) { return cx.out.freeze(part); }));
  const auto level = cx.budget.enter(Nesting::Operators, node.range);
  return dispatch(cx, node);
}

ArrayValue lowerArrayFor(Context& cx, const Node& node, const View& target) {
  if (node.kind == ExprKind::List && target && target->type) return listOf(cx, node, *target->type);
  const syntax::Kernel* kernel = calleeOf(cx, node).kernel;
  return kernel != nullptr ? callKernelForValue(cx, node, *kernel, target) : lowerArray(cx, node);
}

ArrayValue lowerArrayBefore(Context& cx, const Node& node, Nodes later, MaybeType listType) {
  const ArrayValue value =
      node.kind == ExprKind::List && listType ? listOf(cx, node, *listType) : lowerArray(cx, node);
  const auto changesIt = [&](const Node* next) {
    // The value holds the scalar variables that it uses as they were.
    Names written = writesOf(*next, cx.unit.callees);
    std::erase_if(written, [&](std::string_view name) {
      const Symbol* symbol = cx.scopes.find(name);
      return symbol != nullptr && symbol->place.variable;
    });
    return mayChange(cx.scopes, node, written);
  };
  const bool mustCopy = value.rank() > 0 && !value.isFresh && std::ranges::any_of(later, changesIt);
  return mustCopy ? materialise(cx, value, node.range) : value;
}

std::vector<ArrayValue> lowerArrays(Context& cx, Nodes nodes) {
  // Looking at these alone keeps the time for a long list linear.
  std::vector<const Node*> writers;
  std::ranges::copy_if(nodes | std::views::drop(1), std::back_inserter(writers),
                       [&](const Node* node) { return !writesOf(*node, cx.unit.callees).empty(); });
  Nodes later = writers;
  std::vector<ArrayValue> values;
  for (const Node* node : nodes) {
    if (!later.empty() && later.front() == node) later = later.subspan(1);
    values.push_back(lowerArrayBefore(cx, *node, later));
  }
  return values;
}

Value requireScalar(Context& cx, const ArrayValue& value, const Node& node) {
  if (!value || value.rank() == 0) return value ? value.at({}) : Value{};
  cx.reporter
      .error("rank-mismatch", node.range, "this is an array of rank {}, where a scalar is needed",
             value.rank())
      .hint("index it, or reduce it with `sum`, `max`, `any` or their like");
  return {};
}

bool requireEqualSizes(Context& cx, Expr a, Expr b, SourceRange range) {
  if (a == b) return true;
  // Lengths that agree only when both are cut off at 0 are a mistake too.
  const auto uncut = [](Expr size) {
    return size.op() == ir::Op::Max && size[1].is(0) ? size[0] : size;
  };
  const Wide difference = ir::Algebra(cx.exprs).distance(uncut(a), uncut(b)).value_or(0);
  if (difference == 0) {
    cx.out.checkSizes(
        eq(a, b), range,
        fmt::format("the shapes in `{}` do not match", syntax::onOneLine(cx.unit.source, range)));
  } else if (a.integer()) {
    cx.reporter.error("shape-mismatch", range,
                      "these shapes do not match: one size is {}, and the other {}", *a.integer(),
                      *a.integer() - difference);
  } else {
    cx.reporter.error("shape-mismatch", range, "these shapes never match: two sizes differ by {}",
                      std::max(difference, -difference));
  }
  return difference == 0;
}

ArrayValue stretch(Context& cx, const ArrayValue& value, const ArrayValue& model,
                   SourceRange range) {
  if (!value || value.shape == model.shape) return value;
  if (value.rank() > model.rank()) {
    cx.reporter.error("rank-mismatch", range, "an array of rank {} does not fit one of rank {}",
                      value.rank(), model.rank());
    return {};
  }
  const std::span<const Expr> shape = std::span(model.shape).last(value.rank());
  bool repeats = value.rank() < model.rank();
  for (std::size_t dim = 0; dim < value.rank(); ++dim) {
    repeats |= value.shape[dim].is(1) && !shape[dim].is(1);
    if (!value.shape[dim].is(1) && !requireEqualSizes(cx, shape[dim], value.shape[dim], range))
      return {};
  }
  const ArrayValue source = repeats && value.isCostly ? materialise(cx, value, range) : value;
  if (!source) return {};
  const auto at = [source](Indices indices) {
    std::vector<Expr> own(indices.end() - std::ssize(source.shape), indices.end());
    for (std::size_t dim = 0; dim < own.size(); ++dim) {
      if (source.shape[dim].is(1)) own[dim] = own[dim].context().integer(0);
    }
    return source.at(own);
  };
  return {.shape = model.shape, .room = model.room, .at = at, .isCostly = source.isCostly};
}

ArrayValue mapElements(Context& cx, std::vector<ArrayValue> operands, const Node& node,
                       std::function<Value(Values)> apply) {
  std::optional<ArrayValue> result = align(cx, operands, node.range);
  if (!result) return {};
  // Sharing keeps the copies of a long chain of operators from taking quadratic time.
  const auto shared = std::make_shared<std::vector<ArrayValue>>(std::move(operands));
  result->at = [&cx, shared, &node, apply = std::move(apply)](Indices indices) {
    std::vector<Value> elements;
    for (const ArrayValue& operand : *shared) elements.push_back(operand.at(indices));
    const bool areKnown = std::ranges::all_of(elements, &Value::operator bool);
    return areKnown ? finishValue(cx, apply(elements), node) : Value{};
  };
  return std::move(*result);
}

ArrayValue stack(Context& cx, std::vector<ArrayValue> parts, const Node& node) {
  if (parts.empty()) return scalarValue({cx.exprs.integer(0, Type::Int32)});
  if (!std::ranges::all_of(parts, &ArrayValue::operator bool)) return {};
  if (std::ranges::count(parts, parts[0].rank(), &ArrayValue::rank) != std::ssize(parts) ||
      parts[0].rank() >= kMaxRank) {
    cx.reporter.error("shape-mismatch", node.range,
                      "the entries of a list must have one rank, below {}", kMaxRank);
    return {};
  }
  for (const ArrayValue& part : parts) {
    for (std::size_t dim = 0; dim < part.rank(); ++dim) {
      if (!requireEqualSizes(cx, parts[0].shape[dim], part.shape[dim], node.range)) return {};
    }
  }
  const std::optional<Kind> kind = commonKindOf(cx, parts);
  if (!kind) return {};
  ArrayValue result{.shape = parts[0].shape, .room = parts[0].room};
  for (auto* sizes : {&result.shape, &result.room})
    sizes->insert(sizes->begin(), cx.exprs.integer(std::ssize(parts)));
  result.at = [&cx, parts = std::move(parts), kind = *kind](Indices indices) {
    const auto entry = [&](std::int64_t k) {
      return as(parts[k].at(indices.subspan(1)), kind.type);
    };
    if (indices[0].integer()) return Value{entry(*indices[0].integer()), kind.isWeak};
    Expr chosen = entry(0);
    for (std::int64_t k = 1; k < std::ssize(parts); ++k)
      chosen = cx.out.shallow(select(eq(indices[0], k), entry(k), chosen));
    return Value{chosen, kind.isWeak};
  };
  return result;
}

}  // namespace ndk::sema

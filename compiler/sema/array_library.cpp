#include "compiler/sema/array_library.h"

#include <limits>

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/library.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/random.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/small_matrices.h"
#include "compiler/sema/views.h"

namespace ndk::sema {
namespace {

using ir::Combine;
using syntax::Operator;
using Arguments = std::span<const ArrayValue>;
using Rank = ArrayBuiltin::Rank;
using Term = std::function<Expr(Indices)>;

Expr startOf(Context& cx, Combine combine, Type type) {
  return combine == Combine::Add ? cx.exprs.integer(0, type) : identityOf(cx.exprs, combine, type);
}

Expr foldWrittenOut(Context& cx, std::span<const Expr> shape, Combine combine, const Term& term) {
  Expr total;
  for (const std::vector<Expr>& indices : allIndices(shape)) {
    const Expr next = term(indices);
    if (!next) return {};
    total = total ? cx.out.shallow(combined(combine, total, next)) : next;
  }
  return cx.out.freeze(total);
}

/// All the terms over `shape`, combined in any order. A term is null if it is unknown.
Expr fold(Context& cx, const Node& call, std::span<const Expr> shape, Combine combine,
          const Term& term) {
  if (isWrittenOut(shape)) return foldWrittenOut(cx, shape, combine, term);
  const std::vector<Expr> indices = newIndices(cx, shape.size());
  Expr next;
  ir::Block item = cx.out.capture([&] { next = term(indices); });
  if (!next) return {};
  const View cell =
      newLocal(cx, {call[0].word.text, call.range}, next.type(), {}, Start::Undefined);
  const Place total = elementOf(cell, {}, call.range);
  cx.places.store(total, {startOf(cx, combine, next.type())}, call.range);
  item.push_back(makeAccumulate(cx.places.elementOf(total), combine, next));
  emitImpliedNest(cx, indices, shape, call.range, std::move(item));
  return cx.places.read(total).expr;
}

/// A sum within one element of a larger result, which is a plain loop.
Expr sumInLoop(Context& cx, const Node& call, Expr count, const Term& term) {
  if (isWrittenOut({&count, 1})) return foldWrittenOut(cx, {&count, 1}, Combine::Add, term);
  const Expr index = cx.exprs.variable("k", Type::Int64);
  Expr next;
  ir::Block body = cx.out.capture([&] { next = term({&index, 1}); });
  if (!next) return {};
  const Expr total = cx.out.variable("sum", cx.exprs.integer(0, next.type()));
  body.push_back(makeAssign(total, total + next));
  ir::Stmt loop = makeFor(index, cx.exprs.integer(0), count, cx.exprs.integer(1), std::move(body));
  loop.site = cx.out.site(call.range);
  cx.out.emit(std::move(loop));
  return total;
}

Value operate(Context& cx, const Node& call, Operator op, Value a, Value b) {
  return a && b ? applyBinary(op, a, b, operationAt(cx, call[0].word)) : Value{};
}

bool isReal(Context& cx, const Node& call, Value x) {
  if (x && isComplex(x.type())) refuseType(operationAt(cx, call[0].word), "real numbers", x.type());
  return x && !isComplex(x.type());
}

template <Combine How>
ArrayValue reduce(Context& cx, const Node& call, Arguments arguments) {
  const ArrayValue& a = arguments[0];
  if (!hasRank(cx, call, a, 1, kMaxRank)) return {};
  constexpr bool kPicks = How == Combine::Min || How == Combine::Max;
  Type type = Type::Bool;
  const Expr total = fold(cx, call, a.shape, How, [&](Indices indices) {
    const Value x = a.at(indices);
    if (!x || (kPicks && !isReal(cx, call, x))) return Expr();
    type = x.type();
    if (kPicks) return as(x, computeTypeOf(type));
    return as(x, How == Combine::Add || How == Combine::Mul ? promoted(type) : Type::Bool);
  });
  return scalarValue({total && kPicks ? convert(total, type) : total});
}

/// Finds the extreme value, and then its first place. Both are reductions, so both are parallel.
template <Combine How>
ArrayValue placeOfExtremum(Context& cx, const Node& call, Arguments arguments) {
  if (!hasRank(cx, call, arguments[0], 1, 1)) return {};
  // Computing an element twice could round it in two ways.
  const ArrayValue v = inMemory(cx, arguments[0], call.range);
  const ArrayValue best = v ? reduce<How>(cx, call, {&v, 1}) : ArrayValue{};
  if (!best) return {};
  const Expr none = cx.exprs.integer(std::numeric_limits<std::int64_t>::max());
  const Expr first = fold(cx, call, v.shape, Combine::Min, [&](Indices indices) {
    const Value element = v.at(indices);
    const Expr x = as(element, computeTypeOf(element.type()));
    return select(eq(x, as(best.at({}), x.type())) | ne(x, x), indices[0], none);
  });
  return scalarValue({select(eq(first, none), cx.exprs.integer(-1), first)});
}

bool areVectors(Context& cx, const Node& call, Arguments arguments) {
  return std::ranges::all_of(arguments,
                             [&](const ArrayValue& v) { return hasRank(cx, call, v, 1, 1); });
}

ArrayValue dot(Context& cx, const Node& call, Arguments arguments) {
  const ArrayValue &u = arguments[0], &v = arguments[1];
  if (!areVectors(cx, call, arguments) ||
      !requireEqualSizes(cx, u.shape[0], v.shape[0], call.range))
    return {};
  return scalarValue(
      {fold(cx, call, (v.shape[0].integer() ? v : u).shape, Combine::Add, [&](Indices k) {
        const Value left = u.at(k);
        return operate(cx, call, Operator::Multiply, left, v.at(k)).expr;
      })});
}

ArrayValue norm(Context& cx, const Node& call, Arguments arguments) {
  if (!areVectors(cx, call, arguments)) return {};
  const Expr squares = fold(cx, call, arguments[0].shape, Combine::Add, [&](Indices k) {
    const Value element = arguments[0].at(k);
    if (!element) return Expr();
    const Expr x =
        as(element, isIntegral(element.type()) ? Type::Float64 : promoted(element.type()));
    return isComplex(x.type()) ? realOf(x) * realOf(x) + imagOf(x) * imagOf(x) : x * x;
  });
  return scalarValue({squares ? ir::call(ir::MathFunction::Sqrt, squares) : Expr()});
}

ArrayValue cross(Context& cx, const Node& call, Arguments arguments) {
  if (!areVectors(cx, call, arguments)) return {};
  std::array<std::array<Value, 3>, 2> parts;
  for (std::size_t side = 0; side < 2; ++side) {
    if (!requireEqualSizes(cx, arguments[side].shape[0], cx.exprs.integer(3), call.range))
      return {};
    for (int k = 0; k < 3; ++k)
      parts[side][k] = arguments[side].at(std::array{cx.exprs.integer(k)});
  }
  const auto product = [&](int i, int j) {
    return operate(cx, call, Operator::Multiply, parts[0][i % 3], parts[1][j % 3]);
  };
  std::vector<ArrayValue> result;
  for (int k = 0; k < 3; ++k)
    result.push_back(scalarValue(
        operate(cx, call, Operator::Subtract, product(k + 1, k + 2), product(k + 2, k + 1))));
  return stack(cx, std::move(result), call);
}

/// An operand whose elements are each read many times.
ArrayValue reused(Context& cx, const Node& call, const ArrayValue& operand) {
  return operand.isCostly ? materialise(cx, operand, call.range) : operand;
}

ArrayValue outer(Context& cx, const Node& call, Arguments arguments) {
  if (!areVectors(cx, call, arguments)) return {};
  const ArrayValue u = reused(cx, call, arguments[0]), v = reused(cx, call, arguments[1]);
  if (!u || !v) return {};
  const auto at = [&cx, &call, u, v](Indices indices) {
    const Value left = u.at(indices.first(1));
    return operate(cx, call, Operator::Multiply, left, v.at(indices.last(1)));
  };
  return {.shape = {u.shape[0], v.shape[0]}, .room = {u.room[0], v.room[0]}, .at = at};
}

ArrayValue matmul(Context& cx, const Node& call, Arguments arguments) {
  if (!hasRank(cx, call, arguments[0], 1, 2) || !hasRank(cx, call, arguments[1], 1, 2)) return {};
  if (arguments[0].rank() + arguments[1].rank() == 2) return dot(cx, call, arguments);
  // Each element of one side is read for every row or column of a matrix on the other.
  const ArrayValue a =
      arguments[1].rank() == 2 ? inMemory(cx, arguments[0], call.range) : arguments[0];
  const ArrayValue b =
      arguments[0].rank() == 2 ? inMemory(cx, arguments[1], call.range) : arguments[1];
  if (!a || !b || !requireEqualSizes(cx, a.shape.back(), b.shape[0], call.range)) return {};
  ArrayValue result{.isCostly = true};
  for (const auto& [side, dim] : {std::pair(&a, 0), std::pair(&b, 1)}) {
    if (side->rank() < 2) continue;
    result.shape.push_back(side->shape[dim]);
    result.room.push_back(side->room[dim]);
  }
  result.at = [&cx, &call, a, b](Indices indices) {
    return Value{
        sumInLoop(cx, call, b.shape[0].integer() ? b.shape[0] : a.shape.back(), [&](Indices k) {
          const Value left = a.rank() == 2 ? a.at(std::array{indices[0], k[0]}) : a.at(k);
          const Value right = b.rank() == 2 ? b.at(std::array{k[0], indices.back()}) : b.at(k);
          return operate(cx, call, Operator::Multiply, left, right).expr;
        })};
  };
  return result;
}

ArrayValue transpose(Context& cx, const Node& call, Arguments arguments) {
  const ArrayValue& a = arguments[0];
  if (!hasRank(cx, call, a, 2, 2)) return {};
  if (a.view) return valueOf(cx, transposed(cx, a.view), call[1].range);
  return {.shape = {a.shape[1], a.shape[0]},
          .room = {a.room[1], a.room[0]},
          .at = [a](Indices indices) { return a.at(std::array{indices[1], indices[0]}); },
          .isCostly = a.isCostly};
}

std::optional<syntax::VectorType> vectorMadeBy(std::string_view name) {
  return name.starts_with("make_") ? syntax::vectorType(name.substr(5)) : std::nullopt;
}

ArrayValue makeVector(Context& cx, const Node& call, Arguments arguments) {
  const Type type = vectorMadeBy(call[0].word.text)->element;
  std::vector<ArrayValue> parts;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Value part = requireScalar(cx, arguments[k], call[k + 1]);
    parts.push_back(scalarValue({convertImplicitly(cx.reporter, part, type, call[k + 1].range)}));
  }
  return stack(cx, std::move(parts), call);
}

/// The entries of `value`, which must be a vector of `Count` integers. One is null after an error.
template <std::size_t Count>
std::array<Expr, Count> wordsOf(Context& cx, const Node& call, const ArrayValue& value) {
  std::array<Expr, Count> words;
  if (!hasRank(cx, call, value, 1, 1) ||
      !requireEqualSizes(cx, cx.exprs.integer(Count), value.shape[0], call.range))
    return words;
  for (std::size_t k = 0; k < Count; ++k) {
    const Value word = value.at(std::array{cx.exprs.integer(static_cast<std::int64_t>(k))});
    if (requireInteger(cx, word, call, "type-mismatch", "each word of `philox`"))
      words[k] = cx.out.freeze(as(word, Type::UInt32));
  }
  return words;
}

ArrayValue philoxWords(Context& cx, const Node& call, Arguments arguments) {
  const auto counter = wordsOf<4>(cx, call, arguments[0]);
  const auto key = wordsOf<2>(cx, call, arguments[1]);
  if (std::ranges::count(counter, Expr()) + std::ranges::count(key, Expr()) != 0) return {};
  std::vector<ArrayValue> words;
  for (const Expr word : philox(counter, key))
    words.push_back(scalarValue(finishValue(cx, {word}, call)));
  return stack(cx, std::move(words), call);
}

constexpr ArrayBuiltin kArrayFunctions[] = {
    {"sum", 1, Rank::Scalar, reduce<Combine::Add>},
    {"prod", 1, Rank::Scalar, reduce<Combine::Mul>},
    {"min", 1, Rank::Scalar, reduce<Combine::Min>},
    {"max", 1, Rank::Scalar, reduce<Combine::Max>},
    {"any", 1, Rank::Scalar, reduce<Combine::Or>},
    {"all", 1, Rank::Scalar, reduce<Combine::And>},
    {"argmin", 1, Rank::Scalar, placeOfExtremum<Combine::Min>},
    {"argmax", 1, Rank::Scalar, placeOfExtremum<Combine::Max>},
    {"dot", 2, Rank::Scalar, dot},
    {"norm", 1, Rank::Scalar, norm},
    {"cross", 2, Rank::Vector, cross},
    {"outer", 2, Rank::Matrix, outer},
    {"matmul", 2, Rank::OfProduct, matmul},
    {"transpose", 1, Rank::Matrix, transpose},
    {"det", 1, Rank::Scalar, determinant},
    {"inverse", 1, Rank::Matrix, inverse},
    {"solve", 2, Rank::OfLast, solve},
    {"philox", 2, Rank::Vector, philoxWords},
    {"swap", 2},
};

/// `make_float3` and its kin, by their length from 2 on.
constexpr ArrayBuiltin kVectorMakers[] = {{"", 2, Rank::Vector, makeVector},
                                          {"", 3, Rank::Vector, makeVector},
                                          {"", 4, Rank::Vector, makeVector}};

/// NumPy's reductions take an axis, and ours do not.
std::string hintOfAxis(const ArrayBuiltin& builtin) {
  if (builtin.arity != 1 || builtin.rank != Rank::Scalar || builtin.apply == determinant) return {};
  return fmt::format("along one axis, write `for [i in n] y(i) = {}(a(i, :));`", builtin.name);
}

}  // namespace

const ArrayBuiltin* findArrayBuiltin(std::string_view name) {
  if (const auto vector = vectorMadeBy(name)) return &kVectorMakers[vector->length - 2];
  const auto* found = std::ranges::find(kArrayFunctions, name, &ArrayBuiltin::name);
  return found == std::end(kArrayFunctions) ? nullptr : found;
}

std::vector<std::string_view> arrayBuiltinNames() {
  std::vector<std::string_view> names;
  for (const ArrayBuiltin& builtin : kArrayFunctions) names.push_back(builtin.name);
  return names;
}

std::size_t rankOfResult(const Context& cx, const ArrayBuiltin& builtin, Nodes arguments) {
  if (arguments.size() != builtin.arity) return 0;
  if (builtin.rank <= Rank::Matrix) return static_cast<std::size_t>(builtin.rank);
  const std::size_t last = rankOf(cx, *arguments.back());
  return builtin.rank == Rank::OfLast
             ? last
             : std::max<std::size_t>(rankOf(cx, *arguments[0]) + last, 2) - 2;
}

ArrayValue callArrayBuiltin(Context& cx, const Node& call, const ArrayBuiltin& builtin) {
  if (call[0].kind == syntax::ExprKind::Instantiate) {
    cx.reporter.error("argument-count", call[0].range, "`{}` takes no types", call[0].word.text);
    return {};
  }
  if (!hasArity(cx, call, builtin.arity, 0, hintOfAxis(builtin))) return {};
  const std::vector<ArrayValue> arguments = lowerArrays(cx, Nodes(call.operands).subspan(1));
  return std::ranges::all_of(arguments, &ArrayValue::operator bool)
             ? builtin.apply(cx, call, arguments)
             : ArrayValue{};
}

bool hasRank(Context& cx, const Node& call, const ArrayValue& argument, std::size_t least,
             std::size_t most) {
  if (least <= argument.rank() && argument.rank() <= most) return true;
  const std::string_view name = call[0].word.text;
  const std::string_view wanted = most > 2     ? "an array"
                                  : most == 1  ? "a vector"
                                  : least == 2 ? "a matrix"
                                               : "a vector or a matrix";
  const std::string found =
      argument.rank() == 0 ? "a scalar" : fmt::format("an array of rank {}", argument.rank());
  Diagnostic& error =
      cx.reporter.error("rank-mismatch", call.range, "`{}` takes {}, not {}", name, wanted, found);
  if (findBuiltin(name) != nullptr)
    error.hint(fmt::format("for two numbers, write `{}(a, b)`", name));
  return false;
}

}  // namespace ndk::sema

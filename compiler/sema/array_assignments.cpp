#include "compiler/sema/array_assignments.h"

#include "compiler/ir/algebra.h"
#include "compiler/ir/queries.h"
#include "compiler/sema/accesses.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/assignments.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/reductions.h"
#include "compiler/sema/views.h"

namespace ndk::sema {
namespace {

using Write = std::function<void(const Place&, Value)>;

/// True if some dim has two indices that are free of `varying`, and never equal.
bool areApart(Context& cx, Indices a, Indices b, const ir::ExprSet& varying) {
  for (std::size_t dim = 0; dim < a.size(); ++dim) {
    if (mentionsAny(a[dim], varying) || mentionsAny(b[dim], varying)) continue;
    if (ir::Algebra(cx.exprs).distance(a[dim], b[dim]).value_or(0) != 0) return true;
  }
  return false;
}

/// True if `reads`, the code for the element of `target` at `indices`, may read another of them.
bool readsOtherElement(Context& cx, const ir::Block& reads, const ArrayView& target,
                       Indices indices) {
  const std::vector<Expr> written = rootIndices(target, indices);
  ir::ExprSet varying = ir::declaredIn(reads);
  varying.insert(indices.begin(), indices.end());
  // Two fixed indices are equal for every element or for none, and either way is safe.
  const auto agree = [&](Expr a, Expr b) {
    return ir::Algebra(cx.exprs).distance(a, b) == 0 ||
           (!mentionsAny(a, varying) && !mentionsAny(b, varying));
  };
  return anyStmt(reads, [&](const ir::Stmt& read) {
    if (!read.isAccess() || read.array != target.id) return false;
    const bool isRemapped = hasModes(cx, target) || !cx.kernel.modesOf(read).boundary.empty();
    return !std::ranges::equal(written, read.indices, agree) &&
           (isRemapped || !areApart(cx, written, read.indices, varying));
  });
}

/// If `value` needs a copy, that has `copyType`, or else its own.
void writeElements(Context& cx, const View& target, const ArrayValue& value, SourceRange range,
                   const Write& write, MaybeType copyType = {}) {
  const ArrayValue model = valueOf(cx, target, range);
  const ArrayValue source = model ? stretch(cx, value, model, range) : ArrayValue{};
  if (!source) return;
  if (isWrittenOut(model.shape)) {
    const std::vector<std::vector<Expr>> all = allIndices(model.shape);
    std::vector<Value> elements;
    for (const std::vector<Expr>& indices : all) elements.push_back(source.at(indices));
    for (std::size_t k = 0; k < all.size(); ++k)
      write(elementOf(target, all[k], range), elements[k]);
    return;
  }
  const std::vector<Expr> indices = newIndices(cx, model.rank());
  Value element;
  ir::Block item = cx.out.capture([&] { element = source.at(indices); });
  if (readsOtherElement(cx, item, *target, indices))
    return writeElements(cx, target, materialise(cx, value, range, copyType), range, write);
  ir::append(item, cx.out.capture([&] { write(elementOf(target, indices, range), element); }));
  emitImpliedNest(cx, indices, model.shape, range, std::move(item));
}

void exchange(Context& cx, const Place& a, const Place& b, const Node& call) {
  if (!a || !b) return;
  if (a.type() != b.type()) {
    cx.reporter.error("type-mismatch", call.range, "`swap` takes one type, not {} and {}",
                      nameOf(a.type()), nameOf(b.type()));
    return;
  }
  const Expr first = cx.out.freeze(cx.places.read(a).expr);
  const Expr second = cx.out.freeze(cx.places.read(b).expr);
  cx.places.store(a, {second}, call.range);
  cx.places.store(b, {first}, call.range);
}

void swapArrays(Context& cx, const Node& call) {
  const View a = lowerWritableView(cx, call[1]), b = lowerWritableView(cx, call[2]);
  if (!a || !b || !isKnown(a->shape) || !isKnown(b->shape)) return;
  for (std::size_t dim = 0; dim < a->shape.size(); ++dim) {
    if (!requireEqualSizes(cx, a->shape[dim], b->shape[dim], call.range)) return;
  }
  const auto swapAt = [&](Indices indices) {
    exchange(cx, elementOf(a, indices, call[1].range), elementOf(b, indices, call[2].range), call);
  };
  // Parts of one array always get a nest, whose check for races finds any partial overlap.
  if (a->id != b->id && isWrittenOut(a->shape)) {
    std::ranges::for_each(allIndices(a->shape), swapAt);
    return;
  }
  const std::vector<Expr> indices = newIndices(cx, a->shape.size());
  emitImpliedNest(cx, indices, a->shape, call.range, cx.out.capture([&] { swapAt(indices); }));
}

/// Whether `node` combines only integer literals and integer scalars.
bool isIntegerArithmetic(Context& cx, const Node& node) {
  using enum syntax::ExprKind;
  if (node.kind == Number)
    return node.word.text.find_first_not_of("0123456789") == std::string_view::npos;
  if (node.kind == Binary)
    return isIntegerArithmetic(cx, node[0]) && isIntegerArithmetic(cx, node[1]);
  const Symbol* symbol = node.kind == Name ? cx.scopes.find(node) : nullptr;
  if (symbol == nullptr) return false;
  if (symbol->kind == Symbol::Kind::Place) return symbol->place && isInteger(symbol->place.type());
  return symbol->kind == Symbol::Kind::Value && symbol->value && isInteger(symbol->value.type());
}

/// C moves a pointer with `x += offset`. Here that is an error for an input, and hardly meant for
/// an output if every item does it. True after an error.
bool checkPointerOffset(Context& cx, const Node& node) {
  if (node.kind != syntax::ExprKind::Assign || node.op != syntax::Operator::Add) return false;
  const Symbol* symbol = node[0].kind == syntax::ExprKind::Name ? cx.scopes.find(node[0]) : nullptr;
  if (symbol == nullptr || !isIntegerArithmetic(cx, node[1])) return false;
  const std::string_view name = node[0].word.text;
  const std::string hint = fmt::format("put an offset in each index, as in `{}(offset + k)`", name);
  if (symbol->role == "an input") {
    cx.reporter
        .error("read-only", node[0].range, "cannot write `{}`: it is an input, not a pointer", name)
        .hint(hint);
    return true;
  }
  const auto isParallel = [](const syntax::Axis& axis) { return axis.marking.text != "serial"; };
  if (symbol->role == "an output" && std::ranges::any_of(cx.kernels.back()->axes, isParallel)) {
    cx.reporter
        .warning("pointer-offset", node.range,
                 "each item adds this to every element of `{}`, which is not a pointer", name)
        .hint(hint);
  }
  return false;
}

}  // namespace

void assignArray(Context& cx, const View& target, const ArrayValue& source, SourceRange range) {
  writeElements(
      cx, target, source, range,
      [&](const Place& place, Value value) { cx.places.store(place, value, range); },
      target ? target->type : MaybeType());
}

void lowerArrayAssignment(Context& cx, const Node& node) {
  if (checkPointerOffset(cx, node)) return;
  const View target = lowerWritableView(cx, node[0]);
  const std::optional<Update> update = updateIn(cx, node);
  if (update) {
    const ArrayValue operand = update->operand != nullptr
                                   ? lowerArray(cx, *update->operand)
                                   : scalarValue({cx.exprs.integer(1, Type::Int32)});
    return writeElements(cx, target, operand, node.range, [&](const Place& place, Value value) {
      applyUpdate(cx, place, *update, value);
    });
  }
  if (accumulateByReduction(cx, node, target)) return;
  assignArray(cx, target, lowerArrayFor(cx, node[1], target), node.range);
}

void lowerSwap(Context& cx, const Node& call) {
  const std::size_t first = rankOf(cx, call[1]), second = rankOf(cx, call[2]);
  if (first != second) {
    cx.reporter.error("rank-mismatch", call.range, "`swap` takes one rank, not {} and {}", first,
                      second);
    return;
  }
  if (first > 0) return swapArrays(cx, call);
  std::array<Place, 2> places;
  for (std::size_t k = 0; k < 2; ++k) {
    places[k] = lowerWritablePlace(cx, call[k + 1]);
    for (Expr& index : places[k].indices) index = cx.out.freeze(index);
  }
  exchange(cx, places[0], places[1], call);
}

Expr areDisjoint(Context& cx, const ArrayView& a, const ArrayView& b) {
  const Expr zero = cx.exprs.integer(0);
  Expr apart = cx.exprs.boolean(false);
  std::array<std::vector<Expr>, 2> first, second, last;
  for (std::size_t side = 0; side < 2; ++side) {
    const ArrayView& view = side == 0 ? a : b;
    std::vector<Expr> ends;
    for (const Expr size : view.shape) {
      ends.push_back(size - 1);
      apart = apart | eq(size, 0);
    }
    first[side] = rootIndices(view, std::vector(ends.size(), zero));
    second[side] = rootIndices(view, std::vector(ends.size(), zero + 1));
    last[side] = rootIndices(view, ends);
  }
  for (std::size_t dim = 0; dim < first[0].size(); ++dim) {
    const auto isBelow = [&](int low, int high) {
      return lt(max(first[low][dim], last[low][dim]), min(first[high][dim], last[high][dim]));
    };
    const Expr step = second[0][dim] - first[0][dim];
    const Expr interleave = ne(step, 0) & eq((second[1][dim] - first[1][dim]) % step, 0) &
                            ne((first[1][dim] - first[0][dim]) % step, 0);
    apart = apart | isBelow(0, 1) | isBelow(1, 0) | interleave;
  }
  return apart;
}

bool mayOverlap(Context& cx, const ArrayView& a, const ArrayView& b) {
  if (a.id != b.id || a.id == ir::ArrayId::None) return false;
  const std::vector<Expr> inA = newIndices(cx, a.shape.size()),
                          inB = newIndices(cx, b.shape.size());
  ir::ExprSet varying(inA.begin(), inA.end());
  varying.insert(inB.begin(), inB.end());
  return hasModes(cx, a) || hasModes(cx, b) ||
         !areApart(cx, rootIndices(a, inA), rootIndices(b, inB), varying);
}

}  // namespace ndk::sema

#include "compiler/sema/views.h"

#include "compiler/ir/algebra.h"
#include "compiler/sema/accesses.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/loops.h"
#include "compiler/sema/ranks.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;

void keepDim(Context& cx, ArrayView& view, Expr extent) {
  view.subscripts.push_back(
      {cx.exprs.integer(0), cx.exprs.integer(1), static_cast<int>(view.shape.size())});
  view.shape.push_back(extent);
}

/// False if the range is unknown.
bool takeRange(Context& cx, ArrayView& view, const Node& node) {
  auto [begin, end, step] = lowerRange(cx, node);
  if (!begin || !end || !step) return false;
  begin = cx.out.freeze(begin);
  step = cx.out.freeze(step);
  const Expr length = cx.out.freeze(end) - begin;
  const Expr count = step.is(1) ? length : -floorDiv(-length, step);
  const Expr extent = ir::Algebra(cx.exprs).canonical(count);
  view.subscripts.push_back({begin, step, static_cast<int>(view.shape.size()), true});
  view.shape.push_back(atLeastZero(extent));
  return true;
}

/// False if the subscript is unknown.
bool addSubscript(Context& cx, ArrayView& view, const Node* node) {
  const std::size_t dim = view.subscripts.size();
  if (node == nullptr || node->kind == ExprKind::AnySize) {
    keepDim(cx, view, view.parent->shape[dim]);
    return true;
  }
  if (node->kind == ExprKind::Range) return takeRange(cx, view, *node);
  const Expr index = lowerIndex(cx, *node, lowerExpr(cx, *node), *view.parent, dim);
  view.subscripts.push_back({cx.out.freeze(index)});
  return static_cast<bool>(index);
}

View applySubscripts(Context& cx, const Node& node, const View& parent, Nodes nodes) {
  if (!hasRightEllipsis(cx, node, nodes, *parent)) return nullptr;
  nodes = nodes.subspan(parent->hasLeading ? 1 : 0);
  const std::size_t rank = cx.indexing.rankAfterLeading(*parent);
  if (nodes.size() > rank) {
    cx.reporter.error("rank-mismatch", node.range, "this array has rank {} but is given {}", rank,
                      counted(nodes.size(), "index", "indices"));
    return nullptr;
  }
  ArrayView view = childOf(parent);
  for (const Expr index : cx.indexing.leadingOf(*parent)) view.subscripts.push_back({index});
  bool isValid = true;
  for (std::size_t dim = 0; dim < rank; ++dim) {
    const Node* subscript = dim < nodes.size() ? nodes[dim] : nullptr;
    isValid = isValid && addSubscript(cx, view, subscript);
    if (!parent->parent) recordIndex(cx, *parent, dim, subscript);
  }
  return isValid && isKnown(view.shape) ? std::make_shared<ArrayView>(std::move(view)) : nullptr;
}

View component(Context& cx, const Node& node, const View& vector) {
  const int index = componentNamed(node.word.text);
  if (!isKnown(vector->shape)) return nullptr;
  const Expr length = vector->shape.size() == 1 ? vector->shape[0] : Expr();
  if (!length || (length.integer() ? *length.integer() <= index : !cx.undecided.covers(length))) {
    cx.reporter.error("unknown-member", node.word.range,
                      "`.{}` needs a vector of a constant length of at least {}", node.word.text,
                      index + 1);
    return nullptr;
  }
  ArrayView view = childOf(vector);
  view.subscripts.push_back({cx.exprs.integer(index)});
  return std::make_shared<ArrayView>(std::move(view));
}

Expr roomOf(Context& cx, const ArrayView& view, std::size_t dim) {
  const Expr size = view.shape[dim];
  if (!size || isFixedSize(cx, size)) return size;
  const auto source = std::ranges::find(view.subscripts, static_cast<int>(dim), &Subscript::dim);
  if (source == view.subscripts.end()) return {};
  return roomOf(cx, *view.parent, static_cast<std::size_t>(source - view.subscripts.begin()));
}

/// What a part is taken of. An array that is named may have leading dims.
View lowerBase(Context& cx, const Node& node) {
  const View named = cx.scopes.arrayNamed(node);
  return named ? named : lowerView(cx, node);
}

}  // namespace

ArrayView childOf(const View& parent) {
  return {.id = parent->id,
          .type = parent->type,
          .isWritable = parent->isWritable,
          .nestDepth = parent->nestDepth,
          .isCalleesOutput = parent->isCalleesOutput,
          .parent = parent};
}

View cornerOf(Context& cx, const View& array, std::span<const Expr> shape) {
  ArrayView view = childOf(array);
  for (const Expr extent : shape) {
    keepDim(cx, view, extent);
    view.subscripts.back().isRange = extent != array->shape[view.shape.size() - 1];
  }
  return std::make_shared<ArrayView>(std::move(view));
}

View transposed(Context& cx, const View& array) {
  ArrayView view = *cornerOf(cx, array, array->shape);
  std::ranges::reverse(view.shape);
  std::ranges::reverse(view.subscripts);
  return std::make_shared<ArrayView>(std::move(view));
}

bool hasModes(const Context& cx, const ArrayView& view) {
  if (!view.boundary.empty() || view.table) return !view.boundary.empty();
  if (view.parent) return hasModes(cx, *view.parent);
  return !(view.modes ? view.modes->boundary : cx.kernel[view.id].boundary).empty();
}

Place elementOf(const View& view, Indices indices, SourceRange range) {
  return {.wholeType = view->type,
          .array = view,
          .indices = {indices.begin(), indices.end()},
          .range = range,
          .isInside = true};
}

std::vector<Expr> rootIndices(const ArrayView& view, Indices indices) {
  if (!view.parent) return {indices.begin(), indices.end()};
  return rootIndices(*view.parent, indicesInParent(view, indices));
}

ArrayValue valueOf(Context& cx, const View& view, SourceRange range) {
  if (!view || !isKnown(view->shape)) return {};
  ArrayValue value{.shape = view->shape, .view = view};
  for (std::size_t dim = 0; dim < value.rank(); ++dim) value.room.push_back(roomOf(cx, *view, dim));
  value.at = [&cx, view, range](Indices indices) {
    return cx.places.read(elementOf(view, indices, range));
  };
  return value;
}

int componentNamed(std::string_view name) {
  const std::size_t found = name.size() == 1 ? std::string_view("xyzw").find(name[0]) : 4;
  return found < 4 ? static_cast<int>(found) : -1;
}

bool takesPart(const Context& cx, const Node& node) {
  const bool isComponent = node.kind == ExprKind::Member && componentNamed(node.word.text) >= 0;
  if (!isComponent && !isApplication(node)) return false;
  return (!isComponent && cx.scopes.arrayNamed(node[0])) || rankOf(cx, node[0]) > 0;
}

View lowerView(Context& cx, const Node& node) {
  const auto level = cx.budget.enter(Nesting::Brackets, node.range);
  if (const View named = cx.scopes.arrayNamed(node); named && !named->hasLeading) {
    for (std::size_t dim = 0; dim < named->shape.size() && !named->parent; ++dim)
      recordIndex(cx, *named, dim, nullptr);
    return named;
  }
  if (!takesPart(cx, node)) {
    const ArrayValue value = inMemory(cx, lowerArray(cx, node), node.range);
    if (!value) return nullptr;
    ArrayView copy = *value.view;
    copy.isWritable = false;
    return std::make_shared<ArrayView>(std::move(copy));
  }
  if (node.kind == ExprKind::Member) {
    const View vector = lowerView(cx, node[0]);
    return vector ? component(cx, node, vector) : nullptr;
  }
  const View base = lowerBase(cx, node[0]);
  return base ? applySubscripts(cx, node, base, Nodes(node.operands).subspan(1)) : nullptr;
}

View lowerWritableView(Context& cx, const Node& node) {
  View view = lowerView(cx, node);
  if (!view || view->isWritable) return view;
  const Node* root = &node;
  while (takesPart(cx, *root)) root = root->operands[0];
  if (const Symbol* symbol = cx.scopes.find(*root)) {
    refuseWrite(cx, *root, *symbol);
  } else {
    cx.reporter.error("not-assignable", node.range,
                      "only an array or a view of one can be written");
  }
  return nullptr;
}

}  // namespace ndk::sema

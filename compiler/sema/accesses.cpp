#include "compiler/sema/accesses.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/array_library.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/hints.h"
#include "compiler/sema/library.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/views.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;

bool isPartName(std::string_view name) { return name == "real" || name == "imag"; }

bool startsWithEllipsis(Nodes indices) {
  return !indices.empty() && indices[0]->kind == ExprKind::Ellipsis;
}

void refuseAsValue(Context& cx, const Node& node) {
  const std::string_view name = node.word.text;
  const Symbol* symbol = cx.scopes.find(name);
  const auto refuse = [&](std::string_view what) -> Diagnostic& {
    return cx.reporter.error("not-a-value", node.range, "`{}` is {}, not a value", name, what);
  };
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Array) {
    cx.scopes
        .noteDeclaration(cx.reporter.error("not-a-value", node.range,
                                           "`{}` is an array, where a scalar is needed", name),
                         name)
        .hint(symbol->array->hasLeading ? fmt::format("an item's part of it is `{}(...)`", name)
                                        : fmt::format("write `{0}(i)` for an element, or reduce "
                                                      "it, as in `sum({0})` or `any({0} > 0)`",
                                                      name));
  } else if (symbol != nullptr || syntax::builtinType(name)) {
    refuse(symbol != nullptr && symbol->kind == Symbol::Kind::Function ? "a function" : "a type");
  } else if (cx.unit.funcs.contains(name) || findBuiltin(name) != nullptr ||
             findArrayBuiltin(name) != nullptr) {
    refuse("a function");
  } else {
    cx.scopes.reportUnknown(node.word, /*mayBeLocal=*/cx.mode == Mode::Body);
  }
}

[[gnu::noinline]] bool hasRightRank(Context& cx, const Node& node, const Application& access,
                                    const ArrayView& array) {
  const std::string_view name = access.base->word.text;
  if (!hasRightEllipsis(cx, node, access.arguments, array)) return false;
  const std::size_t rank = cx.indexing.rankAfterLeading(array);
  const std::size_t given = access.arguments.size() - (array.hasLeading ? 1 : 0);
  if (rank == given) return true;
  Diagnostic& error = cx.reporter.error(
      "rank-mismatch", node.range, "`{}` has rank {}{} but is given {}", name, rank,
      array.hasLeading ? " after its `...`" : "", counted(given, "index", "indices"));
  cx.scopes.noteDeclaration(error, name);
  if (array.isScalar()) error.hint("a scalar is used by its bare name");
  return false;
}

/// Indices are `int64`, in which the upper half of `uint64` is negative. Under a boundary mode,
/// this gives an index in the lower half that names the same element.
Value belowSignBit(const Context& cx, Value index, const ArrayView& array, std::size_t dim) {
  if (!index || index.type() != Type::UInt64) return index;
  const auto source = std::ranges::find(array.subscripts, static_cast<int>(dim), &Subscript::dim);
  if (array.boundary.empty() && source != array.subscripts.end() && !source->isRange)
    return belowSignBit(cx, index, *array.parent, source - array.subscripts.begin());
  const bool hasOwnModes = !array.boundary.empty() || array.id == ir::ArrayId::None || array.parent;
  const std::vector<ir::Boundary>& modes = hasOwnModes   ? array.boundary
                                           : array.modes ? array.modes->boundary
                                                         : cx.kernel[array.id].boundary;
  if (dim >= modes.size() || !array.shape[dim]) return index;
  const Expr extent = ir::convert(array.shape[dim], Type::UInt64);
  if (modes[dim] == ir::Boundary::Nearest) return {min(index.expr, extent)};
  if (modes[dim] == ir::Boundary::Constant) return index;
  const Expr period = modes[dim] == ir::Boundary::Mirror ? 2 * extent - 2 : 2 * extent;
  return {index.expr % period};
}

[[gnu::noinline]] Value arrayProperty(Context& cx, const Node& node, const ArrayView& array) {
  const std::string_view name = node.word.text;
  const bool isRankKnown = cx.indexing.knowsRank(array);
  if (name == "ndim") {
    return {isRankKnown ? cx.exprs.integer(std::ssize(array.shape))
                        : cx.undecided.fresh(cx.exprs, name, Type::Int64)};
  }
  if (name == "size") {
    Expr size = cx.exprs.integer(1);
    for (const Expr dim : array.shape) size = size && dim ? size * dim : Expr();
    return {isRankKnown ? size : Expr()};
  }
  if (name == "shape") {
    cx.reporter.error("not-a-value", node.range, "a shape is not a value")
        .hint(fmt::format("pick one dim: `{}.shape[0]`", node[0].word.text));
    return {};
  }
  Diagnostic& error =
      cx.reporter.error("unknown-member", node.word.range, "an array has no member `{}`", name);
  const std::string_view function = name == "T" ? "transpose" : std::string_view(name);
  if (std::ranges::count(arrayBuiltinNames(), function) != 0) {
    error.hint(fmt::format("call the function `{}`, with the array as its argument", function));
  } else if (!suggestSpelling(error, name,
                              std::array<std::string_view, 3>{"shape", "size", "ndim"})) {
    error.hint(
        "it has `.shape[k]`, `.size` and `.ndim`, and a short vector `.x` to `.w`; there are no "
        "structs");
  }
  return {};
}

Place variableAt(const Context& cx, const Symbol& symbol, const Node& name) {
  Place place = cx.places.resolve(symbol.place);
  if (symbol.place.variable) place.range = name.range;
  return place;
}

/// The array whose shape `node` is asked for. The elements of an expression are not computed.
View shapeOwner(Context& cx, const Node& node) {
  if (View named = cx.scopes.arrayNamed(node)) return named;
  const ArrayValue value = lowerArray(cx, node);
  return value ? std::make_shared<ArrayView>(ArrayView{.shape = value.shape}) : nullptr;
}

}  // namespace

bool isPlainAccess(const Context& cx, const Application& access) {
  return cx.scopes.arrayNamed(*access.base) && std::ranges::none_of(access.arguments, isSlice);
}

bool hasRightEllipsis(Context& cx, const Node& node, Nodes indices, const ArrayView& array) {
  if (array.hasLeading == startsWithEllipsis(indices)) return true;
  const std::string_view name = flatten(node).base->word.text;
  cx.scopes.noteDeclaration(
      array.hasLeading
          ? cx.reporter.error("ellipsis", node.range,
                              "the first index of `{}` must be `...`, as in its shape", name)
          : cx.reporter.error("ellipsis", node.range, "`{}` has no `...` in its shape", name),
      name);
  return false;
}

Expr lowerIndex(Context& cx, const Node& node, Value value, const ArrayView& array,
                std::size_t dim) {
  return requireInteger(cx, belowSignBit(cx, value, array, dim), node, "index-type", "an index");
}

void recordIndex(Context& cx, const ArrayView& array, std::size_t dim, const Node* index) {
  const bool mayBroadcast = index != nullptr && array.boundary.empty() && !array.modes;
  cx.indexing.record(array.id, dim, mayBroadcast ? cx.scopes.bareAxis(*index) : -1);
}

Place lowerPart(Context& cx, const Node& node, const View& view) {
  if (view && view->shape.empty()) return elementOf(view, {}, node.range);
  requireScalar(cx, valueOf(cx, view, node.range), node);
  return {};
}

Value lowerName(Context& cx, const Node& node) {
  const Symbol* symbol = cx.scopes.find(node.word.text);
  if (symbol == nullptr) {
    const Value literal = namedLiteral(node.word.text, cx.exprs);
    if (literal && !cx.unit.funcs.contains(node.word.text)) return literal;
  } else if (symbol->kind == Symbol::Kind::Invalid) {
    return {};
  } else if (symbol->kind == Symbol::Kind::Value) {
    return symbol->value;
  } else if (symbol->kind == Symbol::Kind::Place) {
    return cx.places.read(variableAt(cx, *symbol, node));
  } else if (symbol->kind == Symbol::Kind::Array && symbol->array->isScalar()) {
    return cx.places.read(lowerElement(cx, node, {&node}));
  }
  refuseAsValue(cx, node);
  return {};
}

Place lowerElement(Context& cx, const Node& node, const Application& access) {
  Place place{.array = cx.scopes.arrayNamed(*access.base), .range = node.range};
  const Nodes nodes = Nodes(access.arguments).subspan(startsWithEllipsis(access.arguments) ? 1 : 0);
  const std::vector<Value> indices = lowerExprs(cx, nodes);
  if (!hasRightRank(cx, node, access, *place.array)) return {};
  std::ranges::copy(cx.indexing.leadingOf(*place.array), std::back_inserter(place.indices));
  for (std::size_t dim = 0; dim < nodes.size(); ++dim) {
    place.indices.push_back(
        lowerIndex(cx, *nodes[dim], indices[dim], *place.array, place.indices.size()));
    if (!place.array->parent) recordIndex(cx, *place.array, dim, nodes[dim]);
  }
  if (std::ranges::count(place.indices, Expr()) == 0) place.wholeType = place.array->type;
  return place;
}

Place lowerWritablePlace(Context& cx, const Node& node) {
  if (node.kind == ExprKind::Member && isPartName(node.word.text) &&
      node[0].kind != ExprKind::Member) {
    Place place = lowerWritablePlace(cx, node[0]);
    if (place && !isComplex(place.type())) {
      refuseType(operationAt(cx, node.word), "a complex number here", place.type());
      return {};
    }
    place.part = node.word.text == "real" ? Place::Part::Real : Place::Part::Imag;
    return place;
  }
  const Application access = flatten(node);
  if (!isPlainAccess(cx, access) && takesPart(cx, node))
    return lowerPart(cx, node, lowerWritableView(cx, node));
  const bool isBare = access.base == &node;
  const Symbol* symbol = cx.scopes.find(*access.base);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Place && isBare)
    return variableAt(cx, *symbol, node);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Array &&
      (!isBare || symbol->array->isScalar())) {
    Place place = lowerElement(cx, node, access);
    if (symbol->array->isWritable) return place;
    refuseWrite(cx, *access.base, *symbol);
  } else if (symbol != nullptr && symbol->kind == Symbol::Kind::Value && isBare) {
    refuseWrite(cx, node, *symbol);
  } else if (lowerExpr(cx, node)) {
    cx.reporter.error("not-assignable", node.range, "only a variable or an element can be written");
  }
  return {};
}

void refuseWrite(Context& cx, const Node& name, const Symbol& symbol) {
  Diagnostic& error = cx.reporter.error("read-only", name.range, "cannot write `{}`: it is {}",
                                        name.word.text, symbol.role);
  cx.scopes.noteDeclaration(error, name.word.text);
  if (symbol.role == "an input" && symbol.array) {
    error.hint("to update it in place, list it among the outputs too");
  } else if (symbol.role == "a parameter") {
    error.hint("mark it `&` to let the func write it");
  } else if (!symbol.array) {
    error.hint("copy it into a local");
  }
}

Value lowerMember(Context& cx, const Node& node) {
  const std::string_view name = node.word.text;
  if (takesPart(cx, node)) return cx.places.read(lowerPart(cx, node, lowerView(cx, node)));
  if (!isPartName(name) && (cx.scopes.arrayNamed(node[0]) || rankOf(cx, node[0]) > 0)) {
    const View array = shapeOwner(cx, node[0]);
    return array ? arrayProperty(cx, node, *array) : Value{};
  }
  const Value whole = lowerExpr(cx, node[0]);
  if (!whole) return {};
  if (!isPartName(name)) {
    cx.reporter
        .error("unknown-member", node.word.range, "a value of type {} has no member `{}`",
               nameOf(whole.type()), name)
        .hint("a number has `.real` and `.imag`; an array has `.shape`, `.size` and `.ndim`");
    return {};
  }
  return partNamed(whole, name);
}

Value lowerExtent(Context& cx, const Node& node, const Application& access) {
  const Node& name = (*access.base)[0];
  const View array = shapeOwner(cx, name);
  if (!array) return {};
  if (access.arguments.size() != 1) {
    cx.reporter.error("rank-mismatch", node.range, "a shape takes 1 index but is given {}",
                      access.arguments.size());
    return {};
  }
  const Expr dim = requireInteger(cx, lowerExpr(cx, *access.arguments[0]), *access.arguments[0],
                                  "index-type", "an index");
  const std::int64_t rank = std::ssize(array->shape);
  const std::int64_t fixed = dim ? dim.integer().value_or(0) : 0;
  // Under `...`, the code may have tested `ndim` first.
  if (dim && dim.integer() && (fixed < 0 || (fixed >= rank && !array->hasLeading))) {
    Diagnostic& error =
        cx.reporter.error("out-of-bounds", node.range, "`{}` has no dim {}", name.word.text, fixed);
    cx.scopes.noteDeclaration(error, name.word.text);
    if (fixed < 0) error.hint(fmt::format("the last is `{0}.shape[{0}.ndim - 1]`", name.word.text));
    return {};
  }
  if (!dim || !cx.indexing.knowsRank(*array) || std::ranges::count(array->shape, Expr()) != 0)
    return {};
  cx.out.check(le(0, dim) & lt(dim, rank), node.range,
               fmt::format("`{}` is out of range: the rank is {}",
                           syntax::onOneLine(cx.unit.source, node.range), rank));
  Expr size = cx.exprs.integer(0);
  for (std::int64_t k = 0; k < rank; ++k) {
    size = select(eq(dim, k), array->shape[static_cast<std::size_t>(k)], size);
  }
  return {size};
}

}  // namespace ndk::sema

#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/floats.h"
#include "compiler/sema/hints.h"
#include "compiler/sema/lowering.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;

bool isPartName(std::string_view name) { return name == "real" || name == "imag"; }

bool startsWithEllipsis(const Application& access) {
  return !access.arguments.empty() && access.arguments[0]->kind == ExprKind::Ellipsis;
}

}  // namespace

[[gnu::noinline]] bool Lowering::hasRightRank(const Node& node, const Application& access,
                                              const ArrayView& array) {
  const std::string_view name = access.base->word.text;
  if (array.hasLeading != startsWithEllipsis(access)) {
    scopes_.noteDeclaration(
        array.hasLeading
            ? reporter_.error("ellipsis", node.range,
                              "the first index of `{}` must be `...`, as in its shape", name)
            : reporter_.error("ellipsis", node.range, "`{}` has no `...` in its shape", name),
        name);
    return false;
  }
  const std::size_t rank = indexing_.rankAfterLeading(array);
  const std::size_t given = access.arguments.size() - (array.hasLeading ? 1 : 0);
  if (rank == given) return true;
  Diagnostic& error = reporter_.error(
      "rank-mismatch", node.range, "`{}` has rank {}{} but is given {}", name, rank,
      array.hasLeading ? " after its `...`" : "", counted(given, "index", "indices"));
  scopes_.noteDeclaration(error, name);
  if (array.isScalar()) error.hint("a scalar is used by its bare name");
  return false;
}

/// Indices are `int64`, in which the upper half of `uint64` is negative. Under a boundary mode,
/// this gives an index in the lower half that names the same element.
Value Lowering::belowSignBit(Value index, const ArrayView& array, std::size_t dim) const {
  if (!index || index.type() != Type::UInt64) return index;
  const bool hasOwnModes = !array.boundary.empty() || array.id == ir::ArrayId::None;
  const std::vector<ir::Boundary>& modes =
      hasOwnModes ? array.boundary : kernel_[array.id].boundary;
  if (dim >= modes.size() || !array.shape[dim]) return index;
  const Expr extent = ir::convert(array.shape[dim], Type::UInt64);
  if (modes[dim] == ir::Boundary::Nearest) return {min(index.expr, extent)};
  if (modes[dim] == ir::Boundary::Constant) return index;
  const Expr period = modes[dim] == ir::Boundary::Mirror ? 2 * extent - 2 : 2 * extent;
  return {index.expr % period};
}

Place Lowering::element(const Node& node, const Application& access) {
  Place place{.array = scopes_.arrayNamed(*access.base), .range = node.range};
  const Nodes nodes = Nodes(access.arguments).subspan(startsWithEllipsis(access) ? 1 : 0);
  const std::vector<Value> indices = values(nodes);
  if (!hasRightRank(node, access, *place.array)) return {};
  std::ranges::copy(indexing_.leadingOf(*place.array), std::back_inserter(place.indices));
  for (std::size_t dim = 0; dim < nodes.size(); ++dim) {
    const Value index = belowSignBit(indices[dim], *place.array, place.indices.size());
    place.indices.push_back(integer(index, *nodes[dim], "index-type", "an index"));
    const int axis = place.array->boundary.empty() ? scopes_.bareAxis(*nodes[dim]) : -1;
    indexing_.record(place.array->id, dim, axis);
  }
  if (std::ranges::count(place.indices, Expr()) == 0) place.wholeType = place.array->type;
  return place;
}

Place Lowering::writablePlace(const Node& node) {
  if (node.kind == ExprKind::Member && isPartName(node.word.text) &&
      node[0].kind != ExprKind::Member) {
    Place place = writablePlace(node[0]);
    if (place && !isComplex(place.type())) {
      refuseType(operationAt(node.word), "a complex number here", place.type());
      return {};
    }
    place.part = node.word.text == "real" ? Place::Part::Real : Place::Part::Imag;
    return place;
  }
  const Application access = flatten(node);
  const bool isBare = access.base == &node;
  const Symbol* symbol = scopes_.find(*access.base);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Place && isBare) return symbol->place;
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Array &&
      (!isBare || symbol->array->isScalar())) {
    Place place = element(node, access);
    if (symbol->array->isWritable) return place;
    refuseWrite(*access.base, *symbol);
  } else if (symbol != nullptr && symbol->kind == Symbol::Kind::Value && isBare) {
    refuseWrite(node, *symbol);
  } else if (value(node)) {
    reporter_.error("not-assignable", node.range, "only a variable or an element can be written");
  }
  return {};
}

[[gnu::noinline]] void Lowering::refuseWrite(const Node& name, const Symbol& symbol) {
  Diagnostic& error = reporter_.error("read-only", name.range, "cannot write `{}`: it is {}",
                                      name.word.text, symbol.role);
  scopes_.noteDeclaration(error, name.word.text);
  if (symbol.role == "an input" && symbol.array) {
    error.hint("to update it in place, list it among the outputs too");
  } else if (symbol.role == "a parameter") {
    error.hint("mark it `&` to let the func write it");
  } else if (!symbol.array) {
    error.hint("copy it into a local");
  }
}

Value Lowering::member(const Node& node) {
  const std::string_view name = node.word.text;
  const auto array = scopes_.arrayNamed(node[0]);
  if (array && !isPartName(name)) return arrayProperty(node, *array);
  const Value whole = value(node[0]);
  if (!whole) return {};
  if (!isPartName(name)) {
    reporter_
        .error("unknown-member", node.word.range, "a value of type {} has no member `{}`",
               nameOf(whole.type()), name)
        .hint("a number has `.real` and `.imag`; an array has `.shape`, `.size` and `.ndim`");
    return {};
  }
  const Expr z = whole.expr;
  if (isComplex(z.type())) return {name == "real" ? realOf(z) : imagOf(z), whole.isWeak};
  return {name == "real" ? z : context_.integer(0, z.type()), whole.isWeak};
}

[[gnu::noinline]] Value Lowering::arrayProperty(const Node& node, const ArrayView& array) {
  const std::string_view name = node.word.text;
  const bool isRankKnown = indexing_.knowsRank(array);
  if (name == "ndim") {
    return {isRankKnown ? context_.integer(std::ssize(array.shape))
                        : undecided_.fresh(context_, name, Type::Int64)};
  }
  if (name == "size") {
    Expr size = context_.integer(1);
    for (const Expr dim : array.shape) size = size && dim ? size * dim : Expr();
    return {isRankKnown ? size : Expr()};
  }
  if (name == "shape") {
    reporter_.error("not-a-value", node.range, "a shape is not a value")
        .hint(fmt::format("pick one dim: `{}.shape[0]`", node[0].word.text));
    return {};
  }
  Diagnostic& error =
      reporter_.error("unknown-member", node.word.range, "an array has no member `{}`", name);
  if (!suggestSpelling(error, name, std::array<std::string_view, 3>{"shape", "size", "ndim"})) {
    error.hint("it has `.shape[k]`, `.size` and `.ndim`");
  }
  return {};
}

[[gnu::noinline]] Value Lowering::extent(const Node& node, const Application& access) {
  const Node& name = (*access.base)[0];
  const auto array = scopes_.arrayNamed(name);
  if (access.arguments.size() != 1) {
    reporter_.error("rank-mismatch", node.range, "a shape takes 1 index but is given {}",
                    access.arguments.size());
    return {};
  }
  const Expr dim =
      integer(value(*access.arguments[0]), *access.arguments[0], "index-type", "an index");
  const std::int64_t rank = std::ssize(array->shape);
  const std::int64_t fixed = dim ? dim.integer().value_or(0) : 0;
  // Under `...`, the code may have tested `ndim` first.
  if (dim && dim.integer() && (fixed < 0 || (fixed >= rank && !array->hasLeading))) {
    Diagnostic& error =
        reporter_.error("out-of-bounds", node.range, "`{}` has no dim {}", name.word.text, fixed);
    scopes_.noteDeclaration(error, name.word.text);
    if (fixed < 0) error.hint(fmt::format("the last is `{0}.shape[{0}.ndim - 1]`", name.word.text));
    return {};
  }
  if (!dim || !indexing_.knowsRank(*array) || std::ranges::count(array->shape, Expr()) != 0)
    return {};
  out_.check(le(0, dim) & lt(dim, rank), node.range,
             fmt::format("`{}` is out of range: the rank is {}",
                         syntax::onOneLine(unit_.source, node.range), rank));
  Expr size = context_.integer(0);
  for (std::int64_t k = 0; k < rank; ++k) {
    size = select(eq(dim, k), array->shape[static_cast<std::size_t>(k)], size);
  }
  return {size};
}

bool Lowering::isOutput(const Place& place) const {
  return place && place.array && place.part == Place::Part::Whole &&
         kernel_[place.array->id].isOutput;
}

bool Lowering::isItemsOwn(const Place& place) const {
  return std::ranges::all_of(kernel_.axes, [&](const ir::Axis& axis) {
    return axis.marking == ir::Marking::Serial ||
           std::ranges::count(place.indices, axis.index) != 0;
  });
}

}  // namespace ndk::sema

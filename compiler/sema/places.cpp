#include "compiler/sema/places.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"

namespace ndk::sema {
namespace {

/// The element of a constant array at constant indices, or null.
Expr foldedElement(const ir::Array& table, std::span<const Expr> indices, ir::Context& context) {
  std::int64_t offset = 0;
  for (std::size_t dim = 0; dim < indices.size(); ++dim) {
    const std::int64_t index = indices[dim].integer().value_or(-1);
    const std::int64_t extent = *table.shape[dim].integer();
    if (index < 0 || index >= extent) return {};
    offset = offset * extent + index;
  }
  return context.constant(table.type, table.contents[static_cast<std::size_t>(offset)]);
}

}  // namespace

std::vector<Expr> indicesInParent(const ArrayView& view, std::span<const Expr> indices) {
  std::vector<Expr> result;
  for (const auto& [begin, step, dim, isRange] : view.subscripts)
    result.push_back(dim < 0 ? begin : begin + indices[static_cast<std::size_t>(dim)] * step);
  return result;
}

Place Places::resolve(const Place& place) const {
  const auto cell = place.variable ? cells_.find(place.variable) : cells_.end();
  if (cell == cells_.end() || !cell->second) return place;
  return {.wholeType = place.wholeType,
          .part = place.part,
          .array = cell->second,
          .range = place.range};
}

Value Places::read(const Place& named) {
  const Place place = resolve(named);
  const Expr whole = !place ? Expr() : place.variable ? place.variable : load(place);
  if (!whole || place.part == Place::Part::Whole) return {whole};
  return {place.part == Place::Part::Real ? realOf(whole) : imagOf(whole)};
}

Value Places::store(const Place& named, Value value, SourceRange range) {
  const Place place = resolve(named);
  if (!place || !value) return {};
  const Expr converted = convertImplicitly(reporter_, value, place.type(), range);
  write(place, converted);
  return place.variable ? read(place) : Value{converted};
}

Place Places::inParent(const Place& place) {
  const ArrayView& view = *place.array;
  for (const Subscript& subscript : view.subscripts) {
    if (!subscript.isRange || place.isInside) continue;
    const auto dim = static_cast<std::size_t>(subscript.dim);
    const Expr index = place.indices[dim];
    const auto site = out_.check(le(0, index) & lt(index, view.shape[dim]), place.range,
                                 "this index is out of range for its view [out-of-bounds]");
    if (site) viewChecks_.insert(*site);
  }
  Place outer = place;
  outer.array = view.parent;
  outer.indices = indicesInParent(view, place.indices);
  outer.isInside = false;
  return outer;
}

ir::Element Places::elementOf(const Place& place) {
  Place wrapped = place;
  const ArrayView& view = *place.array;
  for (std::size_t dim = 0; dim < view.boundary.size() && !place.isInside; ++dim) {
    if (view.boundary[dim] == ir::Boundary::Wrap && view.shape[dim])
      wrapped.indices[dim] = remap(ir::Boundary::Wrap, place.indices[dim], view.shape[dim]);
  }
  return view.parent ? elementOf(inParent(wrapped)) : elementOfArray(wrapped);
}

ir::Element Places::elementOfArray(const Place& place) {
  ir::ArrayId id = place.array->id;
  if (const ir::Array* table = place.array->table.get()) {
    if (!tables_.contains(table)) tables_[table] = out_.addArray(*table);
    id = tables_[table];
  }
  const ir::SiteId site = out_.site(place.range);
  kernel_.sites.back().modes = place.array->modes;
  return {id, place.indices, site};
}

Expr Places::load(const Place& place) {
  const ArrayView& array = *place.array;
  if (!array.boundary.empty() && !place.isInside) return loadWithBoundary(place);
  if (array.parent) return load(inParent(place));
  if (array.table) {
    if (const Expr folded = foldedElement(*array.table, place.indices, *kernel_.context))
      return folded;
    const auto mayFold = [&](Expr index) { return index.integer() || undecided_.covers(index); };
    const auto isOpen = [&](Expr index) { return undecided_.covers(index); };
    if (std::ranges::all_of(place.indices, mayFold) && std::ranges::any_of(place.indices, isOpen)) {
      return {};
    }
  }
  ir::Element element = elementOfArray(place);
  const Expr result = kernel_.context->variable(kernel_[element.array].name, *place.wholeType);
  out_.emit(ir::makeLoad(result, std::move(element)));
  return result;
}

Expr Places::loadWithBoundary(const Place& place) {
  const ArrayView& array = *place.array;
  if (std::ranges::count(array.shape, Expr()) != 0) return {};
  ArrayView plain = array;
  plain.boundary.clear();
  Place inner = place;
  inner.array = std::make_shared<ArrayView>(std::move(plain));
  Expr isInside = kernel_.context->boolean(true);
  for (std::size_t dim = 0; dim < inner.indices.size(); ++dim) {
    Expr& index = inner.indices[dim];
    if (array.boundary[dim] == ir::Boundary::Constant) {
      isInside = isInside & le(0, index) & lt(index, array.shape[dim]);
    } else {
      index = ir::remap(array.boundary[dim], index, array.shape[dim]);
    }
  }
  if (isInside.is(1)) return load(inner);
  if (!array.outside) return {};
  const Expr result = out_.variable("t", array.outside);
  out_.branch(isInside, out_.capture([&] { out_.assign(result, load(inner)); }));
  return result;
}

void Places::write(const Place& place, Expr value) {
  if (!place || !value) return;
  if (place.part != Place::Part::Whole) {
    const Expr whole = place.variable ? place.variable : load(place);
    value = place.part == Place::Part::Real ? complexOf(value, imagOf(whole))
                                            : complexOf(realOf(whole), value);
  }
  if (place.variable) return out_.assign(place.variable, value);
  ir::Element element = elementOf(place);
  stored_.insert(element.array);
  out_.emit(ir::makeStore(std::move(element), value));
}

}  // namespace ndk::sema

#include "compiler/derivative/draft.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace ndk::derivative {

using namespace ir;

Expr Draft::newIndex(std::string name) const {
  return context().variable(std::move(name), Type::Int64);
}

Expr Draft::define(const std::string& name, Expr value, Block& out) const {
  return out.emplace_back(makeLet(context().variable(name, value.type()), value)).results[0];
}

Expr Draft::defineMutable(const std::string& name, Expr value, Block& out) const {
  return out.emplace_back(makeLet(context().mutableVariable(name, value.type()), value)).results[0];
}

Expr Draft::freeze(Expr value, Block& out) const {
  if (!value.isMutable()) return value;
  return Rewriter([&](Expr node) {
    const bool changes = node.op() == Op::Variable && node.isMutable();
    return changes && !linearVariables.contains(node) ? define(node.name(), node, out) : node;
  })(value);
}

void Draft::renameVariables(Block& block) {
  ExprMap latest;
  forEachStmt(block, [&](Stmt& stmt) {
    for (Expr& use : stmt.indices) use = substitute(use, latest);
    for (Expr& use : stmt.operands) use = substitute(use, latest);
    if (stmt.target) stmt.target = substitute(stmt.target, latest);
    for (Expr& result : stmt.results) {
      const Expr fresh = result.isMutable()
                             ? context().mutableVariable(result.name(), result.type())
                             : context().variable(result.name(), result.type());
      if (linearVariables.contains(result)) linearVariables.insert(fresh);
      result = latest[result] = fresh;
    }
  });
}

SiteId Draft::wrapBodyIn(const Axis& axis, int nest) {
  kernel.body = {makeFor(axis.index, axis.begin, axis.end, axis.step, std::move(kernel.body))};
  kernel.body[0].site = siteAt(SiteId::None);
  kernel.sites.back() = {.range = axis.range, .nest = nest, .wasSerial = axis.wasSerial};
  return kernel.body[0].site;
}

Expr Draft::load(Element element, Block& out) {
  const Array& array = kernel[element.array];
  const Expr value = context().variable(array.name, array.type);
  if (linearArrays.contains(element.array)) linearVariables.insert(value);
  out.push_back(makeLoad(value, std::move(element)));
  return value;
}

ArrayId Draft::addLocal(std::string name, Type type, std::vector<Expr> shape) {
  kernel.arrays.push_back({.name = std::move(name),
                           .type = type,
                           .space = Space::Local,
                           .shape = std::move(shape),
                           .declaration = range});
  return static_cast<ArrayId>(kernel.arrays.size() - 1);
}

SiteId Draft::siteAt(SiteId place) {
  kernel.sites.push_back(place == SiteId::None
                             ? Site{.range = range}
                             : Site{.range = kernel[place].range, .callee = kernel[place].callee});
  return static_cast<SiteId>(kernel.sites.size() - 1);
}

SiteId Draft::copyOf(SiteId site) {
  const SiteId copy = siteAt(site);
  (*this)[copy] = kernel[site];
  return copy;
}

Element Draft::element(ArrayId array, std::vector<Expr> indices, SiteId place) {
  return {array, std::move(indices), siteAt(place)};
}

Stmt Draft::makeLoop(Expr index, Expr begin, Expr end, Block body, SiteId place) {
  Stmt loop = makeFor(index, begin, end, integer(1), std::move(body));
  loop.site = siteAt(place);
  return loop;
}

Block Draft::makeNest(Block loops, Block item) {
  const int nest = context().freshLabel();
  for (Stmt& loop : loops | std::views::reverse) {
    loop.site = copyOf(loop.site);
    (*this)[loop.site].nest = nest;
    (*this)[loop.site].marking = Marking::Parallel;
    loop.body = std::exchange(item, {});
    item.push_back(std::move(loop));
  }
  return item;
}

Block Draft::forEachElement(std::vector<Expr> shape, SiteId place,
                            const std::function<void(std::vector<Expr>, Block&)>& write) {
  std::vector<Expr> indices;
  Block loops, item;
  for (const Expr extent : shape) {
    indices.push_back(newIndex(fmt::format("i{}", indices.size())));
    loops.push_back(makeLoop(indices.back(), integer(0), extent, {}, place));
    (*this)[loops.back().site].isImplied = true;
  }
  write(std::move(indices), item);
  return makeNest(std::move(loops), std::move(item));
}

Block Draft::fill(ArrayId array, Expr value) {
  return forEachElement(kernel[array].shape, SiteId::None, [&](const auto& indices, Block& out) {
    out.push_back(makeStore(element(array, indices, SiteId::None), value));
  });
}

Block Draft::copyArray(ArrayId to, ArrayId from) {
  return forEachElement(kernel[to].shape, SiteId::None, [&](const auto& indices, Block& out) {
    const Expr value = load(element(from, indices, SiteId::None), out);
    out.push_back(makeStore(element(to, indices, SiteId::None), convert(value, kernel[to].type)));
  });
}

bool Draft::isLinear(const Stmt& stmt) const {
  if (stmt.array != ArrayId::None) return linearArrays.contains(stmt.array);
  if (stmt.kind == StmtKind::Let) return linearVariables.contains(stmt.results[0]);
  return stmt.target && linearVariables.contains(stmt.target);
}

bool Draft::holdsLinear(const Stmt& stmt) const {
  return anyStmt(stmt, [&](const Stmt& inner) { return isLinear(inner); });
}

SourceRange Draft::rangeOf(const Stmt& stmt) const {
  SourceRange found = range;
  anyStmt(stmt, [&](const Stmt& inner) {
    if (inner.site != SiteId::None) found = kernel[inner.site].range;
    return inner.site != SiteId::None;
  });
  return found;
}

void substituteEverywhere(Kernel& kernel, const ExprMap& values) {
  const auto replace = [&](Expr& expr) {
    if (expr) expr = substitute(expr, values);
  };
  substitute(kernel.body, values);
  for (Array& array : kernel.arrays) {
    std::ranges::for_each(array.shape, replace);
    replace(array.initial);
    replace(array.outside);
  }
  for (Site& site : kernel.sites) {
    if (site.modes) replace(site.modes->outside);
  }
}

Expr isInside(Expr index, Expr extent) { return le(0, index) & lt(index, extent); }

Expr tripsOf(const Stmt& loop) {
  const Expr begin = loop.operands[0], end = loop.operands[1], step = loop.operands[2];
  const Expr upwards = lt(0, step), stride = select(upwards, step, -step);
  const Expr span = select(upwards, end - begin, begin - end);
  return stride.is(1) ? span : floorDiv(span - 1, stride) + 1;
}

Block& itemOf(const Kernel& kernel, Stmt& stmt) {
  Stmt* axis = &stmt;
  for (std::size_t left = kernel.axesFrom(stmt).size(); left > 1; --left) axis = &axis->body.back();
  return axis->body;
}

}  // namespace ndk::derivative

#include "compiler/partition/partition.h"

#include <ranges>
#include <utility>

#include <fmt/format.h>

namespace ndk::middle {

using namespace ir;

SiteId Partition::addSite(Workspace& work, Site site, safety::SiteFacts facts) {
  kernel.sites.push_back(std::move(site));
  work.facts.sites.push_back(std::move(facts));
  return static_cast<SiteId>(kernel.sites.size() - 1);
}

SiteId Partition::siteAt(Workspace& work, SiteId place) {
  if (place == SiteId::None) return addSite(work, {});
  const SiteId site = addSite(work, {.range = kernel[place].range, .callee = kernel[place].callee});
  work.origins[site] = place;
  return site;
}

Stmt Partition::makeNest(Workspace& work, const std::vector<Dimension>& axes, Block item,
                         SiteId place, const std::set<ArrayId>& totals) {
  const int nest = work.context.freshLabel();
  forEachStmt(item, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Accumulate || !totals.contains(stmt.array)) return;
    work.facts.contending[nest].insert(stmt.site);
    work.facts[stmt.site].contendsInNest = true;
  });
  for (const auto& [index, extent] : axes | std::views::reverse) {
    item = {makeFor(index, work.integer(0), extent, work.integer(1), std::move(item))};
    item[0].site = siteAt(work, place);
    kernel.sites.back().nest = nest;
    kernel.sites.back().marking = Marking::Parallel;
    kernel.sites.back().isImplied = true;
    work.facts.sites.back().axis = safety::AxisFacts();
  }
  return std::move(item[0]);
}

ArrayId Partition::addArray(Workspace& work, Array array) {
  // The analyses that partitioning shares with stages look arrays up in the workspace.
  work.arrays.push_back(array);
  kernel.arrays.push_back(std::move(array));
  work.facts.overwritten.resize(kernel.arrays.size());
  return static_cast<ArrayId>(kernel.arrays.size() - 1);
}

ArrayId Partition::addBuffer(Workspace& work, std::string name, Type type,
                             std::vector<Expr> shape) {
  return addArray(work, {.name = std::move(name),
                         .type = type,
                         .space = Space::Temporary,
                         .shape = std::move(shape)});
}

ArrayId Partition::addLocal(Workspace& work, std::string name, Type type, std::vector<Expr> shape) {
  return addArray(
      work,
      {.name = std::move(name), .type = type, .space = Space::Local, .shape = std::move(shape)});
}

ArrayId Partition::addStandIn(Workspace& work, ArrayId array, Type type) {
  Array& own = (*this)[array];
  const bool isLocal = own.space == Space::Local;
  Array copy{.name = own.name,
             .type = type,
             .space = isLocal ? Space::Local : Space::Temporary,
             .shape = own.shape};
  copy.boundary = own.boundary;
  if (own.outside) copy.outside = convert(own.outside, type);
  if (own.initial) copy.initial = convert(std::exchange(own.initial, {}), type);
  copy.copyOf = std::exchange(own.copyOf, ArrayId::None);
  if (!copy.initial && copy.copyOf == ArrayId::None && !isLocal) copy.copyOf = array;
  const ArrayId added = addArray(work, std::move(copy));
  work.facts.overwritten[static_cast<std::size_t>(added)] =
      work.facts.overwritten[static_cast<std::size_t>(array)];
  return added;
}

Block Partition::copyOf(Workspace& work, const Block& code, ExprMap replacements) {
  Block copy = freshCopy(work.context, code, std::move(replacements));
  renewSites(work, copy);
  return copy;
}

void Partition::renewSites(Workspace& work, Block& code) {
  forEachStmt(code, [&](Stmt& stmt) {
    const SiteId original = stmt.site;
    if (original == SiteId::None) return;
    stmt.site = addSite(work, kernel[original], work.facts[original]);
    work.origins[stmt.site] = original;
  });
}

Element Partition::element(Workspace& work, ArrayId array, std::vector<Expr> indices) {
  const std::vector<safety::IndexFacts> proved(indices.size(), {safety::Settlement::Proved});
  return {array, std::move(indices), addSite(work, {}, {proved})};
}

Block Partition::copyCode(Workspace& work, ArrayId to, ArrayId from) {
  const std::vector<Expr> shape = kernel[to].shape;
  std::vector<Expr> indices;
  while (indices.size() < shape.size())
    indices.push_back(work.newIndex(fmt::format("i{}", indices.size())));
  Block code;
  Expr value = work.context.integer(0, kernel[to].type);
  if (from != ArrayId::None) {
    value = work.context.variable(kernel[from].name, kernel[from].type);
    code.push_back(makeLoad(value, element(work, from, indices)));
  }
  code.push_back(makeStore(element(work, to, indices), convert(value, kernel[to].type)));
  if (shape.empty()) return code;
  std::vector<Dimension> axes;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) axes.push_back({indices[dim], shape[dim]});
  return {makeNest(work, axes, std::move(code), SiteId::None)};
}

Stmt makeScalarPart(Block code) { return {.kind = StmtKind::Part, .body = std::move(code)}; }

Stmt makeNestPart(Stmt nest) {
  Stmt part{.kind = StmtKind::Part, .loopKind = LoopKind::Parallel};
  part.body.push_back(std::move(nest));
  return part;
}

void forEachHostBlock(Block& block, const std::function<void(Block&)>& visit) {
  for (Stmt& stmt : block) {
    if (stmt.kind == StmtKind::Part) continue;
    if (!stmt.body.empty()) forEachHostBlock(stmt.body, visit);
    if (!stmt.otherwise.empty()) forEachHostBlock(stmt.otherwise, visit);
  }
  visit(block);
}

std::vector<const Stmt*> launchAxesOf(const Workspace& work, const Kernel& kernel,
                                      const Stmt& nest) {
  std::vector<const Stmt*> axes = kernel.axesFrom(nest);
  std::erase_if(axes, [&](const Stmt* axis) {
    return work.facts[axis->site].axis->role == safety::AxisRole::Ragged;
  });
  return axes;
}

void forEachLaunchAxis(const Workspace& work, const Kernel& kernel, Stmt& part,
                       const std::function<void(Stmt&)>& visit) {
  if (!isNestPart(part)) return;
  Stmt* axis = &part;
  for (std::size_t left = launchAxesOf(work, kernel, part.body.back()).size(); left > 0; --left)
    visit(*(axis = &axis->body.back()));
}

bool isOverItems(const Workspace& work, const Stmt& stmt) {
  if (stmt.kind != StmtKind::For || stmt.site == SiteId::None) return false;
  const std::optional<safety::AxisFacts>& axis = work.facts[stmt.site].axis;
  return axis && !axis->isSerial();
}

std::set<ArrayId> arraysBetween(const Stmt& a, const Stmt& b) {
  std::set<ArrayId> arrays;
  for (const auto& [writer, user] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const ArrayId array : outerArraysWritten({*writer})) {
      if (touches(*user, array)) arrays.insert(array);
    }
  }
  return arrays;
}

bool mayFail(const Workspace& work, const Stmt& stmt) {
  const auto isChecked = [](const safety::IndexFacts& index) {
    return index.settlement == safety::Settlement::InKernel;
  };
  return anyStmt(stmt, [&](const Stmt& inner) {
    const auto& operators = work.request.kernel.operators;
    return inner.kind == StmtKind::Assert ||
           (inner.userOperator >= 0 &&
            contains(operators[inner.userOperator].body, StmtKind::Assert)) ||
           (inner.isAccess() && std::ranges::any_of(work.facts[inner.site].indices, isChecked));
  });
}

bool touches(const Stmt& stmt, ArrayId array) {
  return anyStmt(
      stmt, [&](const Stmt& inner) { return inner.array == array || inner.otherArray == array; });
}

}  // namespace ndk::middle

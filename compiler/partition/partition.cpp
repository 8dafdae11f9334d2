#include "compiler/partition/partition.h"

#include <fmt/format.h>

namespace ndk::middle {

using namespace ir;

namespace {

SiteId addSite(Workspace& work, Kernel& kernel, Site site, safety::SiteFacts facts) {
  kernel.sites.push_back(std::move(site));
  work.facts.sites.push_back(std::move(facts));
  return static_cast<SiteId>(kernel.sites.size() - 1);
}

}  // namespace

ArrayId Partition::addBuffer(Workspace& work, std::string name, Type type,
                             std::vector<Expr> shape) {
  kernel.arrays.push_back({.name = std::move(name),
                           .type = type,
                           .space = Space::Temporary,
                           .shape = std::move(shape)});
  work.facts.overwritten.resize(kernel.arrays.size());
  return static_cast<ArrayId>(kernel.arrays.size() - 1);
}

Element Partition::element(Workspace& work, ArrayId array, std::vector<Expr> indices) {
  const std::vector<safety::IndexFacts> proved(indices.size(), {safety::Settlement::Proved});
  return {array, std::move(indices), addSite(work, kernel, {}, {proved})};
}

Stmt Partition::copyNest(Workspace& work, ArrayId to, ArrayId from) {
  const std::vector<Expr> shape = kernel[to].shape;
  std::vector<Expr> indices;
  while (indices.size() < shape.size())
    indices.push_back(work.newIndex(fmt::format("i{}", indices.size())));
  Block code;
  Expr value = work.context.integer(0, kernel[to].type);
  if (from != ArrayId::None) {
    value = work.context.variable(kernel[from].name, value.type());
    code.push_back(makeLoad(value, element(work, from, indices)));
  }
  code.push_back(makeStore(element(work, to, indices), value));
  const Site axis{
      .nest = work.context.freshLabel(), .marking = Marking::Parallel, .isImplied = true};
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    code = {makeFor(indices[dim], work.integer(0), shape[dim], work.integer(1), std::move(code))};
    code[0].site = addSite(work, kernel, axis, {.axis = safety::AxisFacts()});
  }
  return std::move(code[0]);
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

bool mayFail(const Workspace& work, const Stmt& stmt) {
  const auto isChecked = [](const safety::IndexFacts& index) {
    return index.settlement == safety::Settlement::InKernel;
  };
  return anyStmt(stmt, [&](const Stmt& inner) {
    return inner.kind == StmtKind::Assert ||
           (inner.isAccess() && std::ranges::any_of(work.facts[inner.site].indices, isChecked));
  });
}

bool touches(const Stmt& stmt, ArrayId array) {
  return anyStmt(
      stmt, [&](const Stmt& inner) { return inner.array == array || inner.otherArray == array; });
}

}  // namespace ndk::middle

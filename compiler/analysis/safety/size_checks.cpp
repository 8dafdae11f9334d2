#include "compiler/analysis/safety/size_checks.h"

namespace ndk::safety {

using ir::Expr;

namespace {

/// When sizes alone show that `loop` is empty; null if they cannot. A scalar input is not asked,
/// since it may lie on the GPU, and the call would then wait for it.
Expr isEmptyBySizes(Host& host, const Loop& loop) {
  const Expr runs = hasIteration(loop);
  const auto isScalar = [](Expr node) { return node.op() == ir::Op::Scalar; };
  return runs && !anyNode(runs, isScalar) ? host.asInKernel(~runs) : Expr();
}

}  // namespace

std::set<ir::SiteId> hoistSizeChecks(Model& model, Facts& facts) {
  Host& host = model.host();
  std::set<ir::SiteId> hoisted;
  for (const auto& [stmt, region, values] : model.accesses().sizeChecks) {
    const Expr condition = host.asInKernel(substitute(stmt->operands[0], values));
    Expr holds = condition;
    for (const Region* around : region->path()) {
      const Expr isSkipped = around->condition ? host.asInKernel(~around->condition) : Expr();
      if (around->condition) holds = holds && isSkipped ? holds | isSkipped : Expr();
      const Expr isEmpty = around->loop ? isEmptyBySizes(host, *around->loop) : Expr();
      if (holds && isEmpty) holds = holds | isEmpty;
    }
    if (!holds) continue;
    hoisted.insert(stmt->site);
    facts.launchChecks.push_back({.site = stmt->site, .holds = holds});
    if (condition.op() == ir::Op::Eq)
      facts.launchChecks.back().index = {condition[0], condition[1]};
  }
  for (const auto& [array, allocation] : model.accesses().allocations) {
    for (const Expr dim : model.kernel()[array].shape) {
      const Expr wrapped = host.asInKernel(dim);
      if (wrapped && wrapped != dim)
        facts.launchChecks.push_back({.site = allocation.stmt->site, .holds = eq(dim, wrapped)});
    }
  }
  return hoisted;
}

}  // namespace ndk::safety

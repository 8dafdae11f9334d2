#include "compiler/analysis/safety/size_checks.h"

namespace ndk::safety {

using ir::Expr;

std::set<ir::SiteId> hoistSizeChecks(Model& model, Facts& facts) {
  Host& host = model.host();
  std::set<ir::SiteId> hoisted;
  for (const auto& [stmt, region, values] : model.accesses().sizeChecks) {
    const Expr condition = host.asInKernel(substitute(stmt->operands[0], values));
    Expr holds = condition;
    for (const Region* around : region->path()) {
      const Expr isSkipped = around->condition ? host.asInKernel(~around->condition) : Expr();
      if (around->condition) holds = holds && isSkipped ? holds | isSkipped : Expr();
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

#include "compiler/analysis/safety/overflow_meetings.h"

#include <algorithm>

#include "compiler/analysis/safety/nests.h"
#include "compiler/ir/update_operand.h"

namespace ndk::safety {
namespace {

/// An operand is converted where items contend. This says that doing so changes no result.
bool needsNoConversion(const ir::Kernel& kernel, const ir::Stmt& update) {
  const DType element = kernel[update.array].type;
  return element != DType::Bool && ir::mayConvertOperand(update, computeTypeOf(element));
}

/// A size expression that is likely to keep the indices of `arrays` from overflowing.
ir::Expr sizesWithoutOverflow(Model& lenient, const std::set<ir::ArrayId>& arrays) {
  ir::Expr condition = lenient.kernel().context->boolean(true);
  ir::ExprSet seen;
  for (const Access& access : lenient.accesses().all) {
    if (!arrays.contains(access.array())) continue;
    Prover prover(lenient.proverAt(*access.region));
    for (const ir::Expr index : access.indices) prover.value(index);
    if (seen.insert(prover.proviso()).second) condition = condition & prover.proviso();
  }
  return condition;
}

Facts contentionGiven(ir::Kernel kernel, ir::Expr condition, const SourceFile& file) {
  kernel.given.push_back(condition);
  Models models(kernel);
  Diagnostics alreadyReported;
  return assignAllAxes(models, file, alreadyReported);
}

/// What contends depends on which axes are parallel.
bool haveSameRoles(const Facts& a, const Facts& b) {
  const auto keepsRole = [](const SiteFacts& before, const SiteFacts& after) {
    return !before.axis || (after.axis && before.axis->role == after.axis->role);
  };
  return std::ranges::equal(a.axes, b.axes, {}, &AxisFacts::role, &AxisFacts::role) &&
         std::ranges::equal(a.sites, b.sites, keepsRole);
}

}  // namespace

OverflowMeetings findOverflowMeetings(Models& models, const Facts& facts, const SourceFile& file) {
  const ir::Kernel& kernel = models.strict.kernel();
  std::vector<const ir::Stmt*> updates;
  std::set<ir::ArrayId> arrays;
  for (const Access& access : models.accesses.all) {
    if (!facts[access.stmt->site].isShared()) continue;
    updates.push_back(access.stmt);
    arrays.insert(access.array());
  }
  // A plain update could overtake a shared one of the same item, so all of an array's must change.
  for (const ir::Stmt* update : updates)
    if (!needsNoConversion(kernel, *update)) arrays.erase(update->array);
  // The lenient model only proposes the condition. The verdicts under it are strict.
  const ir::Expr condition = sizesWithoutOverflow(models.lenient, arrays);
  if (condition.integer()) return {};
  const Facts narrower = contentionGiven(kernel, condition, file);
  if (!haveSameRoles(facts, narrower)) return {};
  for (const ir::Stmt* update : updates)
    if (narrower[update->site].isShared()) arrays.erase(update->array);
  OverflowMeetings meetings{.ruledOutBy = condition};
  for (const ir::Stmt* update : updates)
    if (arrays.contains(update->array)) meetings.sites.insert(update->site);
  return meetings;
}

Facts withoutContention(Facts facts, const std::set<ir::SiteId>& sites) {
  for (const ir::SiteId site : sites) {
    facts[site].contends = facts[site].contendsInNest = false;
    for (auto& [nest, contending] : facts.contending) contending.erase(site);
  }
  return facts;
}

}  // namespace ndk::safety

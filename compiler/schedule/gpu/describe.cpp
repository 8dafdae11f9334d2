#include <fmt/format.h>

#include "compiler/schedule/gpu/plan.h"

namespace ndk::schedule {
namespace {

using namespace ir;

std::string describeTile(const Dimension& axis, const AxisTile& tile) {
  std::string text = fmt::format("{} along {}", tile.threads, axis.index.name());
  if (tile.adjacent > 1) text += fmt::format(", {} adjacent items each", tile.adjacent);
  if (tile.repeat > 1) text += fmt::format(", {} times over", tile.repeat);
  return text;
}

void describeTeam(Workspace& work, const Nest& nest, const Team& team) {
  const LoopsByCounter loops = loopsIn(nest);
  for (const TeamLoop& shared : team.loops) {
    std::string text =
        fmt::format("{} threads share the loop over {}", team.lanes, shared.counter.name());
    if (shared.adjacent > 1) text += fmt::format(", {} adjacent rounds at a time", shared.adjacent);
    if (shared.heldGroups > 0) text += ", with its values held in registers";
    work.remark(loops.at(shared.counter)->site, std::move(text));
  }
}

/// Says why neighbouring items do not share 16-byte accesses, where an edit could change that.
void describeObstacle(Workspace& work, const Nest& nest, const GpuPlan& plan) {
  if (nest.axes.empty() || plan.tiles.back().adjacent > 1 || plan.isCooperative()) return;
  if (!work.assume.isInformed() || !nest.blockShape.empty()) return;
  const auto has = [&](StmtKind kind) {
    return anyStmt(nest.body, [&](const Stmt& stmt) { return stmt.kind == kind; });
  };
  Traffic traffic(work, nest);
  const Expr last = nest.axes.back().index;
  const char* reason = nullptr;
  if (has(StmtKind::Loop) || has(StmtKind::Scope)) {
    reason =
        "items leave loops at different times; a `for` over a range, without `break`, would allow "
        "it";
  } else if (has(StmtKind::Allocate)) {
    reason = "a local array has an index that is not known when compiling; scalars would allow it";
  } else if (traffic.controlsLoop(last)) {
    reason = "a loop's length differs between items";
  } else if (naturalWidth(traffic, traffic.heavy(), last) > 1 && plan.tiles.back().repeat > 1) {
    reason =
        "rows do not start on 16-byte boundaries; padding the last dim to 16 bytes would allow it";
  }
  if (reason != nullptr)
    work.remark(SiteId::None, fmt::format("accesses are not widened: {}", reason));
}

}  // namespace

void describe(Workspace& work, const Nest& nest, const GpuPlan& plan) {
  std::vector<std::string> parts;
  for (std::size_t k = 0; k < nest.axes.size(); ++k)
    parts.push_back(describeTile(nest.axes[k], plan.tiles[k]));
  if (plan.team.lanes > 1) parts.push_back(fmt::format("{} for each item", plan.team.lanes));
  const std::string prefix =
      nest.purpose.empty() ? "" : fmt::format("a launch for {}: ", nest.purpose);
  work.remark(SiteId::None, fmt::format("{}a block has {} thread{}{}{}", prefix, plan.threads(),
                                        plan.threads() == 1 ? "" : "s", parts.empty() ? "" : ": ",
                                        fmt::join(parts, "; ")));
  if (!nest.purpose.empty()) return;
  describeTeam(work, nest, plan.team);
  const LoopsByCounter loops = loopsIn(nest);
  for (const Strip& strip : plan.strips) {
    work.remark(loops.at(strip.counter)->site,
                fmt::format("a thread fetches {} rounds of this loop at a time", strip.rounds));
  }
  describeObstacle(work, nest, plan);
}

}  // namespace ndk::schedule

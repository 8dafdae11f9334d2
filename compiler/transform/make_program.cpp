#include "compiler/transform/make_program.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/analysis/trip_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isChecked(const Workspace& work, const Stmt& stmt) {
  return stmt.isAccess() && stmt.site != SiteId::None &&
         std::ranges::count(work.facts[stmt.site].indices, safety::Settlement::InKernel,
                            &safety::IndexFacts::settlement) != 0;
}

/// Copies onto the statements the facts that later passes need. A load that may fail gets a `Keep`,
/// so that it is not dropped as dead before it has its check.
void annotate(Workspace& work, Block& body) {
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::Accumulate) stmt.contends = work.facts[stmt.site].contends;
    if (stmt.isLoop()) stmt.reorder = !work.request.kernel.attributesAt(stmt.site).strict;
    const Expr kept =
        stmt.kind == StmtKind::Load && isChecked(work, stmt) ? stmt.results[0] : Expr();
    out.push_back(std::move(stmt));
    if (kept) out.push_back({.kind = StmtKind::Keep, .operands = {kept}});
  });
}

/// Gives each axis a dimension that counts up from 0 by 1, and rewrites `body` to use those.
std::vector<Dimension> countAxes(Workspace& work, Block& body) {
  std::vector<Dimension> dimensions;
  ExprMap values;
  for (const Axis& axis : work.request.kernel.axes) {
    dimensions.push_back(
        {work.newIndex(axis.index.name()), countOf(axis.begin, axis.end, axis.step)});
    values[axis.index] = axis.begin + dimensions.back().index * axis.step;
  }
  substitute(body, values);
  return dimensions;
}

/// Items are numbered in row-major order, so that a failure needs only one value to name its own.
void keepItemNumber(Workspace& work, const std::vector<Dimension>& dimensions, Block& body) {
  const auto isWritten = [](const Axis& axis) { return axis.range.end != 0; };
  if (dimensions.empty() || !std::ranges::all_of(work.request.kernel.axes, isWritten) ||
      !anyStmt(body, [&](const Stmt& stmt) {
        return stmt.kind == StmtKind::Assert || isChecked(work, stmt);
      }))
    return;
  Expr number = work.integer(0);
  for (const auto& [index, extent] : dimensions) number = number * extent + index;
  body.insert(body.begin(), {.kind = StmtKind::Keep, .operands = {number}, .text = "item"});
}

/// The stage of the parallel axes. Serial ones become its loops, or are added to `work.steps`.
Stage mainStage(Workspace& work) {
  const Kernel& kernel = work.request.kernel;
  const safety::Facts& facts = work.facts;
  Stage stage{.body = kernel.body};
  annotate(work, stage.body);
  const std::vector<Dimension> dimensions = countAxes(work, stage.body);
  keepItemNumber(work, dimensions, stage.body);
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (facts.axes[axis].role == safety::AxisRole::Parallel) stage.axes.push_back(dimensions[axis]);
  }
  if (work.isGpu() && kernel.attributes.block.size() == stage.axes.size())
    stage.blockShape = kernel.attributes.block;
  for (const int axis : facts.serialOrder | std::views::reverse) {
    const auto [index, extent] = dimensions[axis];
    if (facts.axes[axis].role == safety::AxisRole::LaunchLoop) {
      work.steps.insert(work.steps.begin(), dimensions[axis]);
    } else {
      stage.body = {
          makeFor(index, work.integer(0), extent, work.integer(1), std::move(stage.body))};
      stage.body[0].reorder = !work.attributes.strict;
    }
  }
  return stage;
}

}  // namespace

void makeProgram(Workspace& work, Program& program) {
  program.body.emplace_back(mainStage(work));
  for (const Dimension& steps : work.steps | std::views::reverse) {
    Repeat repeat{steps, std::exchange(program.body, {})};
    program.body.emplace_back(std::move(repeat));
  }
  program.overwritten = work.facts.overwritten;
  program.overwritten.resize(work.request.kernel.arrays.size());
  for (Expr& condition : program.overwritten) {
    if (!condition) condition = work.context.boolean(false);
  }
}

}  // namespace ndk::middle

#include "compiler/transform/two_way_sums.h"

#include "compiler/analysis/accumulations.h"
#include "compiler/plan/matrix_sums.h"
#include "compiler/transform/order_axes.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kMostStatements = 24;

std::vector<TwoWaySum> sumsOf(Workspace& work, const Stage& stage) {
  const std::set<ArrayId> written = arraysWritten(stage.body),
                          ordered = orderedArrays(work, stage.body);
  const ExprSet own = declaredIn(stage.body);
  std::vector<TwoWaySum> sums;
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind == StmtKind::Let ||
        (stmt.kind == StmtKind::Load && !written.contains(stmt.array)))
      continue;
    const auto keeps = [&](const Dimension& axis) {
      return std::ranges::count(stmt.indices, axis.index) != 0;
    };
    const bool isDown = keeps(stage.axes[1]);
    if (!stmt.contends || ordered.contains(stmt.array) || mentionsAny(stmt.indices, own) ||
        !keeps(stage.axes[isDown ? 1 : 0]) ||
        mentionsAny(stmt.indices, {stage.axes[isDown ? 0 : 1].index}))
      return {};
    sums.push_back({stmt, isDown});
  }
  const auto downs = std::ranges::count(sums, true, &TwoWaySum::isDown);
  return downs > 0 && downs < std::ssize(sums) && sums.size() == written.size()
             ? sums
             : std::vector<TwoWaySum>();
}

}  // namespace

Expr TwoWaySum::identity() const {
  return identityOf(update.operands[0].context(), update.combine, update.operands[0].type());
}

std::vector<Stage> TwoWaySums::addUpParts(Workspace& work, Expr chunks, Expr bands) {
  std::vector<Stage> stages;
  for (TwoWaySum& sum : sums) {
    const Dimension kept = sum.isDown ? columns() : rows();
    const Dimension part{work.newIndex("part"), sum.isDown ? chunks : bands};
    sum.parts = work.addArray(work[sum.update.array].name, sum.identity().type(), Space::Temporary,
                              {part.extent, kept.extent});
    stages.push_back({.axes = {part, kept}, .when = stage.when, .role = Role::CombineChunks});
    Stmt update = sum.update;
    update.operands = {load(work, stages.back().body, {sum.parts, {part.index, kept.index}})};
    stages.back().body.push_back(std::move(update));
    work.remark({Remark::SumsShareRead, sum.update.site});
  }
  return stages;
}

std::optional<TwoWaySums> findTwoWaySums(Workspace& work, const Stage& stage) {
  if (!isTunable(work, stage) || stage.axes.size() != 2 ||
      statementCount(stage.body) > kMostStatements || sumsOf(work, stage).empty())
    return std::nullopt;
  Stage ordered = stage;
  orderAxes(work, ordered);
  if (ordered.axes.size() != 2 ||
      !isWorthOnePass(work, ordered.axes[0].extent, ordered.axes[1].extent))
    return std::nullopt;
  std::vector<TwoWaySum> sums = sumsOf(work, ordered);
  return TwoWaySums{std::move(ordered), std::move(sums)};
}

}  // namespace ndk::middle

#include "compiler/product/tile_products.h"

#include "compiler/plan/gpu/item_blocks.h"
#include "compiler/product/cpu_product.h"
#include "compiler/product/find_product.h"
#include "compiler/product/gpu_product.h"
#include "compiler/product/gpu_row_loop.h"
#include "compiler/product/row_copies.h"
#include "compiler/product/split_items.h"
#include "compiler/product/sum_nests.h"
#include "compiler/transform/lower_accumulations.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each thread gets several copies of an item's code.
constexpr int kMostStatements = 400;

bool mayBeProduct(const Workspace& work, const Stage& stage) {
  return isTunable(work, stage) && !stage.isCooperative && !stage.isPrologueOrEpilogue() &&
         !work.attributes.strict && work.tuned("products", -1) != 0 &&
         std::ranges::any_of(stage.body, hasLongLoop) &&
         statementCount(stage.body) <= kMostStatements;
}

/// At most one of the last two is set, and neither on a CPU.
struct Plan {
  Product product;
  std::optional<Tiling> tiling;
  std::optional<RowLoop> rowLoop;
};

std::optional<Plan> planProduct(Workspace& work, const Stage& stage) {
  if (!mayBeProduct(work, stage)) return std::nullopt;
  if (std::optional<Product> product = findProduct(work, stage)) {
    if (!work.isGpu())
      return isWorthReshapingOnCpu(work, *product) ? std::optional(Plan{*product}) : std::nullopt;
    std::optional<Tiling> tiling = chooseTiling(work, *product);
    return tiling ? std::optional(Plan{*product, tiling}) : std::nullopt;
  }
  std::optional<RowLoop> rowLoop = work.isGpu() ? planRowLoop(work, stage) : std::nullopt;
  return rowLoop ? std::optional(Plan{.rowLoop = rowLoop}) : std::nullopt;
}

void markLoops(Stage& stage, const Plan& plan) {
  for (Stmt& top : stage.body) {
    if (!hasLongLoop(top) || (plan.rowLoop && !std::ranges::any_of(top.body, hasLongLoop)))
      continue;
    top.isOfProduct = top.kind == StmtKind::For;
    forEachStmt(top.body, [](Stmt& stmt) { stmt.isOfProduct = stmt.kind == StmtKind::For; });
  }
}

/// `materialiseFills` cannot see into tiles, so the items start from initial values beforehand.
void foldFills(Workspace& work, Program& program, Product& product,
               const std::set<ArrayId>& touched) {
  Stage items{product.axes, std::move(product.item)};
  for (const ArrayId id : arraysWritten(items.body)) {
    if (!work[id].initial || touched.contains(id) || !work.steps.empty()) continue;
    Expr& overwritten = program.overwritten[static_cast<std::size_t>(id)];
    if (!work.assume.require(overwritten) && startFromInitialValue(work, items, id))
      overwritten = work.context.boolean(true);
  }
  product.item = std::move(items.body);
}

}  // namespace

void keepProductLoops(Workspace& work, Stage& stage) {
  const auto isFixed = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && !stmt.isOfProduct &&
           (stmt.operands[1] - stmt.operands[0]).integer();
  };
  if (!mayBeProduct(work, stage)) return;
  // Private bins would make the items of a search into a loop.
  if (work.isGpu() && anyStmt(stage.body, &Stmt::contends)) {
    const auto rowLoop = work.asTrial([&] { return planRowLoop(work, stage); });
    if (rowLoop) return markLoops(stage, {.rowLoop = rowLoop});
  }
  if (!anyStmt(stage.body, isFixed)) return;
  const std::optional<Plan> plan = work.asTrial([&]() -> std::optional<Plan> {
    for (Stage& trial : lowerAccumulations(work, stage)) {
      orderAxes(work, trial);
      if (std::optional<Plan> found = planProduct(work, trial)) return found;
    }
    return std::nullopt;
  });
  if (!plan) return;
  markLoops(stage, *plan);
}

std::vector<Stage> claimProducts(Workspace& work, Stage stage) {
  if (!mayBeProduct(work, stage) || threadsPerItem(work, stage) == 0) return {std::move(stage)};
  Stage direct = withoutRowCopies(work, stage);
  if (const auto plan =
          work.asTrial([&] { return planProduct(work, withSumsInVariables(work, direct)); })) {
    markLoops(direct, *plan);
    return {std::move(direct)};
  }
  std::vector<Stage> stages = splitItems(work, stage);
  return stages.empty() ? std::vector{std::move(stage)} : stages;
}

void tileProducts(Workspace& work, Program& program) {
  std::set<ArrayId> touched;
  expandStages(program.body, [&](Stage stage) {
    forEachStmt(stage.body, [](Stmt& stmt) { stmt.isOfProduct = false; });
    std::optional<Plan> plan = planProduct(work, stage);
    if (plan && !plan->rowLoop) foldFills(work, program, plan->product, touched);
    if (!stage.isPrologueOrEpilogue()) {
      touched.merge(arraysLoaded(stage.body));
      touched.merge(arraysWritten(stage.body));
    }
    if (!plan) return std::vector{std::move(stage)};
    std::vector<Stage> stages = plan->rowLoop ? tileRowLoop(work, std::move(*plan->rowLoop))
                                : plan->tiling
                                    ? tileOnGpu(work, std::move(plan->product), *plan->tiling)
                                    : tileOnCpu(work, std::move(plan->product));
    for (Stage& each : stages) {
      if (stage.when) each.when = each.when ? each.when & stage.when : stage.when;
    }
    return stages;
  });
}

}  // namespace ndk::middle

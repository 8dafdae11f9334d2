#include "compiler/plan/amount_of_work.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

Expr workOf(Workspace& work, const Stage& stage) {
  return work.itemCount(stage.axes) * typicalWork(work, stage.axes, stage.body);
}

/// True if the plain variant would leave all the work to one block.
bool makesOnlyTotals(const Workspace& work, const Stage& stage) {
  constexpr int kMostBytes = 128;
  const auto isOfManyItems = [&](const Stmt& stmt) {
    return stmt.contends && !std::ranges::all_of(stmt.indices, &Expr::isLaunchInvariant) &&
           constantBytes(work[stmt.array]).value_or(INT64_MAX) > kMostBytes;
  };
  if (stage.axes.empty()) return hasLoop(stage.body);
  return anyStmt(stage.body, &Stmt::contends) && !anyStmt(stage.body, isOfManyItems);
}

}  // namespace

bool isLatencyBound(Workspace& work, const Stage& stage) {
  return work.isGpu() && work.request.isRepeated &&
         work.assume.prefer(
             le(workOf(work, stage),
                work.processors() * work.tuned("latency_work", kLatencyBoundWorkPerProcessor)));
}

bool hasLittleWork(Workspace& work, const Stage& stage) {
  Expr total = workOf(work, stage);
  if (work.isGpu() && work.request.isRepeated && makesOnlyTotals(work, stage))
    total = total * kWeightOfRepeatedSums;
  if (!work.isGpu() && work.request.isRepeated) total = total * kWeightOfRepeatedCpuWork;
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    if (!array.initial && array.copyOf == ArrayId::None) continue;
    total = max(total, work.elementCount(static_cast<ArrayId>(id)));
  }
  for (const Stmt& stmt : stage.body) {
    if (work.isGpu() && stmt.kind == StmtKind::For && !examineLoop(work, stmt).isParallel())
      total = max(total, typicalWork(work, stage.axes, {stmt}) * kWeightOfOrderedWork);
  }
  const Expr enough =
      work.isGpu() ? work.processors() * kLittleWorkPerGpuProcessor : work.integer(kLittleCpuWork);
  return work.assume.prefer(lt(total, enough));
}

bool hasManyItems(Workspace& work, const Stage& stage) {
  return work.assume.prefer(lt(kFewItems, work.itemCount(stage.axes)));
}

bool hasMuchWork(Workspace& work, const Stage& stage) {
  return work.assume.prefer(lt(kModestWork, workOf(work, stage)));
}

bool isWorthSharing(Workspace& work, const Stage& stage, const std::vector<Dimension>& axes,
                    const Stmt& loop) {
  const Expr iterations = typicalWork(work, stage.axes, {loop});
  return work.assume.prefer(le(kFewestSharingItems, work.itemCount(axes)) &
                            le(kFewestHoistedIterations, iterations) &
                            le(kFewestSavedIterations, iterations * work.itemCount(stage.axes)));
}

bool isProportionate(Workspace& work, Expr trips) {
  Expr most = work.integer(kFewTripsAfterFailure);
  for (std::size_t id = 0; id < work.arrays.size(); ++id)
    most = max(most, work.elementCount(static_cast<ArrayId>(id)));
  return trips && work.assume.require(le(trips, most));
}

}  // namespace ndk::middle

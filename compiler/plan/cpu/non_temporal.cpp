#include "compiler/plan/cpu/non_temporal.h"

#include <algorithm>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if only `body` itself stores to the array of `store`, nothing else touches it, and each
/// iteration has the next element.
bool fillsRun(Workspace& work, const Stage& stage, const Block& body, const Stmt& store,
              Expr induction) {
  const Array& array = work[store.array];
  if (!array.isOutput || isComplex(array.type)) return false;
  int others = 0;
  forEachStmt(stage.body, [&](const Stmt& stmt) { others += stmt.array == store.array ? 1 : 0; });
  for (const Stmt& stmt : body)
    others -= stmt.kind == StmtKind::Store && stmt.array == store.array ? 1 : 0;
  const Expr offset = work.offsetOf(store.array, store.indices),
             stride = work.algebra.strideOf(offset, induction);
  return others == 0 && stride && stride.is(1) && !mentionsAny(offset, declaredIn(body));
}

/// The ends of a run are slow to write, unless it is a whole aligned row, which the next one
/// continues.
Expr hasCheapEnds(Workspace& work, const Stage& stage, const Stmt& store, const Dimension& run) {
  const Expr isLong = le(kLongNonTemporalBytes, run.extent * sizeOf(work[store.array].type));
  const auto continues = [&](const Dimension& axis) {
    return isContiguousAcross(work, store, axis, run);
  };
  if (std::ranges::none_of(stage.axes, continues)) return isLong;
  const Expr misalignment =
      work.context.size(rt::SizeOp::Misalignment, static_cast<int>(store.array));
  return isLong | (eq(misalignment, 0) & eq(run.extent % kWholeLineElements, 0));
}

/// True if the launch, which stores `bytes` in each of `iterations`, moves more than stays cached.
Expr exceedsCaches(Workspace& work, const Stage& stage, Expr iterations, int bytes) {
  Expr moved = iterations * bytes;
  for (const ArrayId array : arraysLoaded(stage.body))
    moved = moved + min(work.elementCount(array), iterations) * sizeOf(work[array].type);
  return le(max(work.processors() * kCpuCacheBytesPerThread, kCpuCacheBytes), moved);
}

}  // namespace

bool chooseNonTemporalStores(Workspace& work, const Stage& stage, const Block& body,
                             const Dimension& run, Expr iterations, CpuSchedule& schedule) {
  // Compiled objects serve small calls with the same code.
  if (!work.assume.isInformed() || work.request.aheadOfTime) return false;
  std::vector<const Stmt*> stores;
  int bytes = 0;
  for (const Stmt& stmt : body) {
    if (stmt.kind != StmtKind::Store || !fillsRun(work, stage, body, stmt, run.index)) continue;
    stores.push_back(&stmt);
    bytes += sizeOf(work[stmt.array].type);
  }
  if (stores.empty() || stores.size() > kMostNonTemporalStores ||
      operationsIn(body) > kMostNonTemporalOperations)
    return false;
  const Expr isLarge = exceedsCaches(work, stage, iterations, bytes);
  const bool pays = work.assume.prefer(isLarge & hasCheapEnds(work, stage, *stores[0], run));
  if (work.tuned("stream", pays ? 1 : 0) == 0) return false;
  for (const Stmt* store : stores)
    schedule.nonTemporal.push_back({store->array, store->indices, work[store->array].name});
  return true;
}

}  // namespace ndk::middle

#include "compiler/plan/cpu/non_temporal.h"

#include <algorithm>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A launch that moves less than this, or than that for each thread, may find it still cached.
constexpr std::int64_t kCachedBytes = 48 << 20;
constexpr std::int64_t kCachedBytesPerThread = 8 << 20;

/// Beyond this the arithmetic hides the fetch of a line, and streaming was measured to be slower.
constexpr int kMostOperations = 12;
constexpr std::int64_t kLongRunBytes = 4096;

/// A multiple of this fills whole vectors and whole cache lines.
constexpr std::int64_t kRoundRun = 64;

/// A core gathers only a few lines at a time on their way to memory.
constexpr std::size_t kMostStreams = 4;

/// True if only `body` itself stores to the array of `store`, nothing else touches it, and each
/// round has the next element.
bool fillsRun(Workspace& work, const Stage& stage, const Block& body, const Stmt& store,
              Expr counter) {
  const Array& array = work[store.array];
  if (array.space != Space::Parameter || isComplex(array.type)) return false;
  int others = 0;
  forEachStmt(stage.body, [&](const Stmt& stmt) { others += stmt.array == store.array ? 1 : 0; });
  for (const Stmt& stmt : body)
    others -= stmt.kind == StmtKind::Store && stmt.array == store.array ? 1 : 0;
  const Expr offset = work.offsetOf(store.array, store.indices),
             stride = work.algebra.strideOf(offset, counter);
  return others == 0 && stride && stride.is(1) && !mentionsAny(offset, declaredIn(body));
}

/// The ends of a run are slow to write, unless it is a whole aligned row, which the next one
/// continues.
Expr hasCheapEnds(Workspace& work, const Stage& stage, const Stmt& store, const Dimension& run) {
  const Expr isLong = le(kLongRunBytes, run.extent * sizeOf(work[store.array].type));
  const auto continues = [&](const Dimension& axis) {
    return isContiguousAcross(work, store, axis, run);
  };
  if (std::ranges::none_of(stage.axes, continues)) return isLong;
  const Expr misalignment =
      work.context.size(rt::SizeOp::Misalignment, static_cast<int>(store.array));
  return isLong | (eq(misalignment, 0) & eq(run.extent % kRoundRun, 0));
}

}  // namespace

bool streamStores(Workspace& work, const Stage& stage, Block& body, const Dimension& run,
                  Expr rounds) {
  // Compiled objects serve small calls with the same code.
  if (!work.assume.isInformed() || work.request.aheadOfTime) return false;
  std::vector<Stmt*> stores;
  int bytes = 0;
  for (Stmt& stmt : body) {
    if (stmt.kind != StmtKind::Store || !fillsRun(work, stage, body, stmt, run.index)) continue;
    stores.push_back(&stmt);
    bytes += sizeOf(work[stmt.array].type);
  }
  if (stores.empty() || stores.size() > kMostStreams || operationsIn(body) > kMostOperations)
    return false;
  Expr moved = rounds * bytes;
  for (const ArrayId array : arraysLoaded(stage.body))
    moved = moved + min(work.elementCount(array), rounds) * sizeOf(work[array].type);
  const Expr cached = max(work.processors() * kCachedBytesPerThread, kCachedBytes);
  const bool pays =
      work.assume.prefer(le(cached, moved) & hasCheapEnds(work, stage, *stores[0], run));
  if (work.tuned("stream", pays ? 1 : 0) == 0) return false;
  for (Stmt* store : stores) {
    store->isNonTemporal = true;
    work.remark({Remark::NonTemporalStore, store->site});
  }
  return true;
}

}  // namespace ndk::middle

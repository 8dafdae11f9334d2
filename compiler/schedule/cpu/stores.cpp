#include "compiler/schedule/cpu/stores.h"

#include <algorithm>

#include "compiler/schedule/cpu/vectors.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/reshape.h"

namespace ndk::schedule {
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

bool endsWithTwinStores(const Stmt& branch) {
  if (branch.kind != StmtKind::If || branch.body.empty() || branch.otherwise.empty()) return false;
  const Stmt &first = branch.body.back(), &second = branch.otherwise.back();
  return first.kind == StmtKind::Store && second.kind == StmtKind::Store &&
         first.array == second.array && first.indices == second.indices &&
         std::ranges::none_of(first.indices, &Expr::isMutable);
}

/// True if only `body` itself stores to the array of `store`, nothing else touches it, and each
/// round has the next element.
bool fillsRun(Workspace& work, const Nest& nest, const Block& body, const Stmt& store,
              Expr counter) {
  const Array& array = work[store.array];
  if (array.space != Space::Parameter || isComplex(array.type)) return false;
  int others = 0;
  forEachStmt(nest.body, [&](const Stmt& stmt) { others += stmt.array == store.array ? 1 : 0; });
  for (const Stmt& stmt : body)
    others -= stmt.kind == StmtKind::Store && stmt.array == store.array ? 1 : 0;
  const Expr offset = work.offsetOf(store.array, store.indices),
             slope = work.algebra.slope(offset, counter);
  return others == 0 && slope && slope.is(1) && !mentionsAny(offset, declaredIn(body));
}

/// The ends of a run are slow to write, unless it is a whole aligned row, which the next one
/// continues.
Expr hasCheapEnds(Workspace& work, const Nest& nest, const Stmt& store, const Dimension& run) {
  const Expr isLong = le(kLongRunBytes, run.extent * sizeOf(work[store.array].type));
  const auto continues = [&](const Dimension& axis) {
    return isContiguousAcross(work, store, axis, run);
  };
  if (std::ranges::none_of(nest.axes, continues)) return isLong;
  const Expr misalignment =
      work.context.size(rt::SizeOp::Misalignment, static_cast<int>(store.array));
  return isLong | (eq(misalignment, 0) & eq(run.extent % kRoundRun, 0));
}

}  // namespace

void joinStores(Workspace& work, Block& body) {
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (!endsWithTwinStores(stmt)) return out.push_back(std::move(stmt));
    const Element element = elementOf(stmt.body.back());
    const Array& array = work[element.array];
    const Expr value = work.context.mutableVariable(array.name, array.type);
    out.push_back(makeLet(value, work.context.integer(0, array.type)));
    for (Block* side : {&stmt.body, &stmt.otherwise})
      side->back() = makeAssign(value, side->back().operands[0]);
    out.push_back(std::move(stmt));
    out.push_back(makeStore(element, value));
  });
}

bool streamStores(Workspace& work, const Nest& nest, Block& body, const Dimension& run,
                  Expr rounds) {
  // Compiled objects serve small calls with the same code.
  if (!work.assume.isInformed() || work.request.aheadOfTime) return false;
  std::vector<Stmt*> stores;
  int bytes = 0;
  for (Stmt& stmt : body) {
    if (stmt.kind != StmtKind::Store || !fillsRun(work, nest, body, stmt, run.index)) continue;
    stores.push_back(&stmt);
    bytes += sizeOf(work[stmt.array].type);
  }
  if (stores.empty() || stores.size() > kMostStreams || operationsIn(body) > kMostOperations)
    return false;
  Expr moved = rounds * bytes;
  for (const ArrayId array : arraysLoaded(nest.body))
    moved = moved + min(work.elementCount(array), rounds) * sizeOf(work[array].type);
  const Expr cached = max(work.processors() * kCachedBytesPerThread, kCachedBytes);
  const bool pays =
      work.assume.prefer(le(cached, moved) & hasCheapEnds(work, nest, *stores[0], run));
  if (work.tuned("stream", pays ? 1 : 0) == 0) return false;
  for (Stmt* store : stores) {
    store->acrossItems = true;
    work.remark(store->site,
                "written straight to memory, since it is too large to stay in the cache");
  }
  return true;
}

}  // namespace ndk::schedule

#include "compiler/schedule/cpu/stores.h"

#include <algorithm>

#include "compiler/schedule/cpu/vectors.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// A launch that moves less than this, or than that for each thread, may find it still cached.
constexpr std::int64_t kCachedBytes = 48 << 20;
constexpr std::int64_t kCachedBytesPerThread = 8 << 20;
/// Beyond this the arithmetic hides the fetch of a line, and streaming was measured to be slower.
constexpr int kMostOperations = 12;
constexpr std::int64_t kShortestRunBytes = 4096;
/// A core gathers only a few lines at a time on their way to memory.
constexpr std::size_t kMostStreams = 4;

bool endsWithTwinStores(const Stmt& branch) {
  if (branch.kind != StmtKind::If || branch.body.empty() || branch.otherwise.empty()) return false;
  const Stmt &first = branch.body.back(), &second = branch.otherwise.back();
  return first.kind == StmtKind::Store && second.kind == StmtKind::Store &&
         first.array == second.array && first.indices == second.indices &&
         std::ranges::none_of(first.indices, &Expr::isMutable);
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

bool streamStores(Workspace& work, Block& body, const Dimension& run, Expr rounds,
                  const std::set<ArrayId>& loaded) {
  // Compiled objects serve small calls with the same code.
  if (!work.assume.isInformed() || work.request.aheadOfTime) return false;
  std::vector<Stmt*> stores;
  int bytes = 0;
  for (Stmt& stmt : body) {
    if (stmt.kind != StmtKind::Store || loaded.contains(stmt.array)) continue;
    const Array& array = work[stmt.array];
    const Expr slope = work.algebra.slope(work.offsetOf(stmt.array, stmt.indices), run.index);
    if (array.space != Space::Parameter || isComplex(array.type) || !slope || !slope.is(1))
      continue;
    stores.push_back(&stmt);
    bytes += sizeOf(array.type);
  }
  if (stores.empty() || stores.size() > kMostStreams || operationsIn(body) > kMostOperations)
    return false;
  Expr moved = rounds * bytes;
  for (const ArrayId array : arraysLoaded(body))
    moved = moved + min(work.elementCount(array), rounds) * sizeOf(work[array].type);
  const Expr cached = max(work.processors() * kCachedBytesPerThread, kCachedBytes);
  const Expr runBytes = run.extent * sizeOf(work[stores[0]->array].type);
  const bool pays = work.assume.prefer(le(cached, moved) & le(kShortestRunBytes, runBytes));
  if (work.tuned("stream", pays ? 1 : 0) == 0) return false;
  for (Stmt* store : stores) {
    store->acrossItems = true;
    work.remark(store->site,
                "written straight to memory, since it is too large to stay in the cache");
  }
  return true;
}

}  // namespace ndk::schedule

#include "compiler/plan/bins.h"

#include <map>
#include <set>

namespace ndk::middle {
namespace {

using namespace ir;

/// A copy of this size can stay in the cache of its core, so it always beats atomics.
constexpr std::int64_t kCachedBinBytes = 1024 * 1024;
/// Larger bins are copied if the copies have at most this many bytes for each item. With fewer
/// items, clearing and combining would cost more than atomics, which seldom contend in many bins.
constexpr int kMostCopyBytesPerItem = 4;
/// Bounds the memory that the copies of such larger bins take in all.
constexpr std::int64_t kMostBytesOfCopies = 60 * 1024 * 1024;

Expr mostBinBytes(Workspace& work, const Stage& stage) {
  if (work.isGpu()) return work.integer(kMostSharedBinBytes);
  const Expr ofAllCopies =
      min(work.itemCount(stage.axes) * kMostCopyBytesPerItem, kMostBytesOfCopies);
  return max(ofAllCopies / work.processors(), kCachedBinBytes);
}

}  // namespace

std::vector<ArrayId> smallBins(Workspace& work, const Stage& stage) {
  std::map<ArrayId, Combine> combines;
  std::set<ArrayId> mixed;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess()) return;
    if (!stmt.contends ||
        combines.emplace(stmt.array, stmt.combine).first->second != stmt.combine) {
      mixed.insert(stmt.array);
    }
  });
  std::vector<ArrayId> bins;
  Expr bytes = work.integer(0);
  for (const auto& [array, combine] : combines) {
    const Type type = work[array].type;
    if (mixed.contains(array) || isComplex(type) || !work.assume.isInformed()) continue;
    const Expr total = bytes + work.elementCount(array) * sizeOf(computeTypeOf(type));
    if (!work.assume.require(le(total, mostBinBytes(work, stage)))) continue;
    bytes = total;
    bins.push_back(array);
  }
  return bins;
}

}  // namespace ndk::middle

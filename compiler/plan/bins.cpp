#include "compiler/plan/bins.h"

#include <map>
#include <set>

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::int64_t kMaxBinBytes = 32 * 1024;
constexpr std::int64_t kMaxCpuBinBytes = 1024 * 1024;
constexpr std::int64_t kMaxBytesOfCopies = 60 * 1024 * 1024;

/// On a CPU, larger bins are copied too if each thread has an item for every 4 bytes of its copy.
/// With fewer, clearing and combining the copies would cost more than atomics, which seldom meet.
Expr mostBinBytes(Workspace& work, const Stage& stage) {
  if (work.isGpu()) return work.integer(kMaxBinBytes);
  const Expr ofAllCopies = min(work.itemCount(stage.axes) * 4, kMaxBytesOfCopies);
  return max(ofAllCopies / work.processors(), kMaxCpuBinBytes);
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

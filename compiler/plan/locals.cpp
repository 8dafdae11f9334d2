#include "compiler/plan/locals.h"

#include "compiler/support/limits.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A GPU reserves local memory for every thread that could be resident, some 270,000 on an H100, so
/// a buffer for the items that exist takes less than a large array would.
constexpr std::int64_t kMostGpuBytesPerArray = 2048;
/// With this many items for each multiprocessor, each gets one thread, so neighbouring threads
/// should touch neighbouring addresses.
constexpr int kItemsToInterleave = 256;
/// A GPU gets as many workers as this pays for, or up to so many times more if it would idle.
constexpr int kMostBufferBytes = 1 << 30;
constexpr int kMostOverdraft = 4;
constexpr int kFewestThreadsPerProcessor = 128;
/// Enough for threads that are slowed down to be helped by the others.
constexpr int kWorkersPerCpuThread = 4;

}  // namespace

LocalBudget::LocalBudget(Workspace& work) : work_(work), bytesLeft_(kMaxLocalBytes) {}

std::optional<std::vector<Expr>> LocalBudget::roomFor(const Array& local) {
  Array room = local;
  const bool isCapped = work_.isGpu() && !constantBytes(local);
  const std::int64_t most = isCapped ? std::min(bytesLeft_, kMostGpuBytesPerArray) : bytesLeft_;
  if (!work_.assume.require(le(bytesOf(work_.context, local), most))) return std::nullopt;
  for (Expr& dim : room.shape) {
    if (dim.integer()) continue;
    const Expr size = dim;
    dim = work_.integer(work_.assume.sizeClass(size, static_cast<int>(most)));
    if (!work_.assume.require(le(size, dim))) return std::nullopt;
  }
  if (*constantBytes(room) > most) return std::nullopt;
  bytesLeft_ -= *constantBytes(room);
  return room.shape;
}

Expr workersFor(Workspace& work, const Stage& stage, int threads) {
  Expr bytes = work.integer(0);
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate && !fitsOnStack(work[stmt.array]))
      bytes = bytes + bytesOf(work.context, work[stmt.array]);
  });
  if (bytes.is(0) || stage.axes.empty() || !stage.blockShape.empty()) return {};
  const int ownBytes = !work.isGpu() ? static_cast<int>(kMaxLocalBytes)
                       : threads > 1 ? work.request.target.sharedBytesPerBlock
                                     : kMostGpuBytesPerArray;
  const Expr items = work.itemCount(stage.axes);
  const Expr affordable = kMostBufferBytes / max(bytes, 1);
  const Expr fewest = work.processors() * std::max(kFewestThreadsPerProcessor / threads, 1);
  const Expr workers = work.isGpu()
                           ? max(max(affordable, min(fewest, affordable * kMostOverdraft)), 1)
                           : work.processors() * kWorkersPerCpuThread;
  const bool isLarge = work.assume.prefer(lt(ownBytes, bytes) & lt(workers, items));
  if (const int forced = work.tuned("workers", 0)) return min(forced, items);
  return isLarge ? min(workers, items) : Expr();
}

bool interleavesItems(Workspace& work, const Stage& stage) {
  return work.isGpu() &&
         work.assume.prefer(le(work.processors() * kItemsToInterleave, work.itemCount(stage.axes)));
}

}  // namespace ndk::middle

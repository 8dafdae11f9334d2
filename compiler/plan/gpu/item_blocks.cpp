#include "compiler/plan/gpu/item_blocks.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/gpu/occupancy.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A warp must be this many times as fast as one thread. Threads that each have an item of their
/// own lose about the rest of 32 to local memory and scattered accesses.
constexpr int kSpeedupAmongManyItems = 4;
/// If the items are too few to fill the GPU, the other threads would idle anyway.
constexpr int kSpeedupAmongFewItems = 2;
/// Each may need a cell of shared memory, and each nest adds to the guards.
constexpr int kMostVariables = 256;
constexpr int kMostLoops = 100;
/// A larger block spends longer at each barrier, and leaves a thread fewer registers.
constexpr int kMostThreads = 512;
constexpr int kThreadsPerProcessor = 1024;  ///< Enough to hide the latency of shared memory.
constexpr int kFewestIterationsToUnroll = 4;
/// Shorter rows are not padded, since that would waste much and spare little.
constexpr int kShortestPaddedRow = 8;

/// Counts of innermost iterations.
struct Load {
  Expr work;    ///< On one thread.
  Expr span;    ///< On a warp.
  Expr widest;  ///< The items of the largest nest.
};

/// A loop over a triangle is taken at its longest, which may be at a different end of each loop
/// around it.
Expr tripsIn(Workspace& work, const Surroundings& around, const Stmt& stmt) {
  if (stmt.kind != StmtKind::For) return work.integer(stmt.isLoop() ? kUnknownTrips : 1);
  Expr trips = work.algebra.canonical(stmt.operands[1] - stmt.operands[0]);
  for (const auto& [index, extent] : around) {
    const Expr slope = work.algebra.strideOf(trips, index);
    const Expr first = substitute(trips, {{index, work.integer(0)}}),
               last = substitute(trips, {{index, extent - 1}});
    trips = !slope ? max(first, last) : slope.integer().value_or(0) < 0 ? first : last;
  }
  return max(isSizeExpr(trips) ? trips : typicalTrips(work, around, stmt), 1);
}

Load loadOf(Workspace& work, const Surroundings& around, const Block& block);

Load loadOf(Workspace& work, const Surroundings& around, const Stmt& stmt) {
  const NestSharing sharing = sharingOf(work, stmt);
  if (sharing.axes.empty()) {
    const Surroundings inner = inside(work, around, stmt);
    const Load a = loadOf(work, inner, stmt.body), b = loadOf(work, inner, stmt.otherwise);
    const Expr trips = tripsIn(work, around, stmt);
    return {max(a.work, b.work) * trips, max(a.span, b.span) * trips, max(a.widest, b.widest)};
  }
  Expr items = work.integer(1), turns = items;
  Surroundings inner = around;
  const Stmt* loop = &stmt;
  for (;; loop = &loop->body.back()) {
    Expr& count = std::ranges::count(sharing.axes, loop) != 0 ? items : turns;
    count = count * tripsIn(work, inner, *loop);
    inner = inside(work, std::move(inner), *loop);
    if (loop == sharing.axes.back()) break;
  }
  const Expr each = turns * loadOf(work, inner, loop->body).work;
  return {items * each, ceilDiv(items, kWarp) * each, items};
}

Load loadOf(Workspace& work, const Surroundings& around, const Block& block) {
  Load total{work.integer(1), work.integer(1), work.integer(1)};
  for (const Stmt& stmt : block) {
    if (!stmt.isLoop() && !hasLoop(stmt.body) && !hasLoop(stmt.otherwise)) continue;
    const Load one = loadOf(work, around, stmt);
    total = {total.work + one.work, total.span + one.span, max(total.widest, one.widest)};
  }
  return total;
}

/// True if a nest passes values on through a local, or repeatedly updates an array. Without that,
/// a reduction group can share the item's loops, and keeps more in registers.
bool passesValuesInMemory(const Workspace& work, const Block& block, bool isRepeated) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) {
    if (!isParallelLoop(work, stmt)) {
      return passesValuesInMemory(work, stmt.body, isRepeated || stmt.isLoop()) ||
             passesValuesInMemory(work, stmt.otherwise, isRepeated);
    }
    return std::ranges::any_of(outerArraysWritten(stmt.body), [&](ArrayId id) {
      return !work[id].shape.empty() && (isRepeated || work[id].space == Space::Local);
    });
  });
}

bool isManageable(const Block& body) {
  int variables = 0, loops = 0;
  forEachStmt(body, [&](const Stmt& stmt) {
    const bool isCell = stmt.kind == StmtKind::Allocate || stmt.isAtomic();
    variables += isCell || (stmt.kind == StmtKind::Let && stmt.results[0].isMutable()) ? 1 : 0;
    loops += stmt.isLoop() ? 1 : 0;
  });
  return variables <= kMostVariables && loops <= kMostLoops;
}

/// How many blocks a multiprocessor gets at once, if there are enough items.
Expr residentBlocks(Workspace& work, const Block& body) {
  const TargetInfo& target = work.request.target;
  Expr bytes = work.integer(1);
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) bytes = bytes + bytesOf(work.context, work[stmt.array]);
  });
  return target.sharedBytesPerProcessor / min(bytes, target.sharedBytesPerBlock);
}

}  // namespace

int threadsPerItem(Workspace& work, const Stage& stage) {
  if (!mayShareNests(work) || !stage.blockShape.empty() || stage.axes.size() >= kMaxRank ||
      !passesValuesInMemory(work, stage.body, false) || !isManageable(stage.body))
    return 0;
  const Load load = loadOf(work, stage.axes, stage.body);
  const Expr items = work.itemCount(stage.axes);
  const bool areFew = work.assume.prefer(lt(items, workToReach(work, Occupancy::HidesLatency)));
  const int speedup = areFew ? kSpeedupAmongFewItems : kSpeedupAmongManyItems;
  if (!work.assume.prefer(le(load.span * speedup, load.work))) return work.tuned("item_threads", 0);
  const Expr blocks = min(residentBlocks(work, stage.body), ceilDiv(items, work.processors()));
  const Expr wanted = min(kThreadsPerProcessor / max(blocks, 1), load.widest);
  return work.tuned("item_threads", work.assume.sizeClass(max(wanted, kWarp), kMostThreads));
}

Surroundings inside(Workspace& work, Surroundings around, const Stmt& stmt) {
  if (stmt.kind != StmtKind::For) return around;
  const Stmt fromZero =
      makeFor(stmt.results[0], work.integer(0), stmt.operands[1], stmt.operands[2], {});
  around.push_back({stmt.results[0], tripsIn(work, around, fromZero)});
  return around;
}

std::vector<SharedAxis> layThreads(Workspace& work, Surroundings around, const Stmt& nest,
                                   const NestSharing& sharing, int threads) {
  std::vector<Expr> trips;
  for (const Stmt* loop = &nest;; loop = &loop->body.back()) {
    if (loop == sharing.axes[trips.size()]) trips.push_back(tripsIn(work, around, *loop));
    if (loop == sharing.axes.back()) break;
    around = inside(work, std::move(around), *loop);
  }
  std::vector<SharedAxis> axes(trips.size());
  for (std::size_t k = axes.size(); k-- > 0; threads /= axes[k].threads) {
    axes[k].threads = k == 0 ? threads : work.assume.sizeClass(trips[k], threads);
    axes[k].isShort = work.assume.prefer(le(trips[k], kFewestIterationsToUnroll * axes[k].threads));
  }
  return axes;
}

std::optional<SharedLayout> fitInSharedMemory(Workspace& work, const Array& local, int bytes) {
  Array padded = local;
  // With rows of odd length, threads that go down a column use different banks.
  if (padded.shape.size() > 1) {
    Expr& row = padded.shape.back();
    row = row + convert(le(kShortestPaddedRow, row), Type::Int64) * (1 - row % 2);
  }
  const int most = bytes / sizeOf(local.type);
  const Expr count = bytesOf(work.context, padded) / sizeOf(local.type);
  if (most < 1 || !work.assume.require(le(count, most))) return std::nullopt;
  if (count.integer()) return SharedLayout{padded.shape, static_cast<int>(*count.integer())};
  int capacity = work.assume.sizeClass(count, most);
  // Padding, or a size of 2^k + 1, would otherwise waste nearly half.
  if (work.assume.require(le(count, capacity / 8 * 5))) capacity = capacity / 8 * 5;
  if (!work.assume.require(le(count, capacity))) return std::nullopt;
  return SharedLayout{padded.shape, capacity};
}

}  // namespace ndk::middle

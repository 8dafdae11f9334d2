#include "compiler/plan/reductions.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each bundle costs a pass over the inputs; beyond this many, atomics cost less.
constexpr std::size_t kMostOptionalBundles = 3;

/// An item with this many iterations hides the cost of storing its sums and loading them again.
constexpr int kLongItemIterations = 64;
/// With more sums than this, they give enough parallel work, and the items' loops need give none.
constexpr int kMostSumsOfLongItems = 1024;
/// Bounds the buffers that hold a sum for each item.
constexpr int kMostStoredItems = 1 << 26;
/// So many items keep a processor busy without any sharing of their loops.
constexpr int kPlentyOfItemsPerProcessor = 16384;

/// A last axis of a constant extent up to this stays a loop, to be unrolled. A longer one is
/// merged, since dividing by a constant costs less than a short inner loop does.
constexpr int kMostUnmergedExtent = 4;

/// Bounds the elements of all the private copies together, unless one alone has more.
constexpr std::int64_t kMostCopiedElements = 1 << 24;
/// A block of threads for each multiprocessor. More would hide more latency, but each has a copy.
constexpr int kGpuWorkersPerProcessor = 256;
/// Workers with several threads each may fill it.
constexpr int kGpuThreadsPerProcessor = 2048;
/// Up to so many further workers for each CPU thread let the quicker threads help the others.
constexpr int kMostSpareWorkers = 3;
/// The spare copies of a thread have at most this many elements, so that they cost little.
constexpr std::int64_t kMostSpareElements = 1 << 16;
/// Beyond those, workers are added to even out the load while each has items enough to hide a task.
constexpr int kAmpleItemsPerWorker = 65536;
/// With this many items for each element of its copy, clearing and combining cost a worker little.
constexpr int kAmpleItemsPerElement = 64;

/// For each chunk to repeat more iterations than this costs more than a launch that runs them once.
constexpr int kMostRepeatedIterations = 256;

/// True if there are plenty of items, and their loops only run through memory side by side.
bool needsNoPlanning(Workspace& work, const Stage& stage) {
  Traffic traffic(work, stage);
  const auto isUnitStride = [&](const Access& access) {
    const auto movesIt = [&](const Dimension& axis) { return traffic.moves(access, axis.index); };
    return traffic.denseStride(access, stage.axes.back().index) == 1 &&
           std::ranges::all_of(stage.axes, movesIt);
  };
  return std::ranges::all_of(traffic.heavy(), isUnitStride) &&
         work.assume.prefer(
             le(work.processors() * kPlentyOfItemsPerProcessor, work.itemCount(stage.axes)));
}

}  // namespace

void dropOptionalBundles(std::vector<Bundle>& bundles, const Sites& repeatable) {
  if (bundles.size() <= kMostOptionalBundles) return;
  const auto mustRepeat = [&](SiteId site) { return repeatable.contains(site); };
  std::erase_if(bundles, [&](const Bundle& bundle) {
    return !bundle.kept.empty() && std::ranges::none_of(bundle.sites, mustRepeat);
  });
}

std::optional<Bundle> takeOwnBundle(const Stage& stage, std::vector<Bundle>& bundles) {
  auto best = bundles.end();
  for (auto bundle = bundles.begin(); bundle != bundles.end(); ++bundle) {
    if (!canReduce(stage, bundle->sites)) continue;
    if (best == bundles.end() || bundle->kept.size() < best->kept.size()) best = bundle;
  }
  if (best == bundles.end()) return std::nullopt;
  Bundle own = std::move(*best);
  bundles.erase(best);
  return own;
}

bool hasLongItems(Workspace& work, const Stage& stage, const std::vector<Dimension>& kept) {
  return contains(stage.body, StmtKind::For) &&
         work.assume.prefer(le(kLongItemIterations, typicalWork(work, stage.axes, stage.body))) &&
         work.assume.prefer(le(work.itemCount(kept), kMostSumsOfLongItems)) &&
         !needsNoPlanning(work, stage) &&
         work.assume.require(le(work.itemCount(stage.axes), kMostStoredItems));
}

std::size_t loopsForAxes(const Workspace& work, const std::vector<Dimension>& reduced) {
  const bool isThin = !reduced.empty() && reduced.back().extent.integer() > kMostUnmergedExtent;
  return work.assume.isInformed() && !isThin ? 2 : 1;
}

Expr workersForCopies(Workspace& work, Expr items, Expr elements, Expr width) {
  const Expr spares = min(kMostSpareElements / elements, kMostSpareWorkers);
  const Expr wanted =
      work.isGpu()
          ? work.processors() * min(kGpuWorkersPerProcessor * width, kGpuThreadsPerProcessor) /
                max(width, 1)
          : max(min(work.processors() * (spares + 1), items / elements),
                items / max(elements * kAmpleItemsPerElement, kAmpleItemsPerWorker));
  return max(min(min(kMostCopiedElements / elements, wanted), items), 1);
}

bool isCheapToRepeat(Workspace& work, TermCounts& counts, const Stmt& stmt) {
  // A loop over items is one that combines the chunks of an earlier split, which are few.
  if (stmt.isOverItems()) return true;
  const Expr iterations = counts.iterations(stmt);
  return iterations && work.assume.prefer(le(iterations, kMostRepeatedIterations));
}

}  // namespace ndk::middle

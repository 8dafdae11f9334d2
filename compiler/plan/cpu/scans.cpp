#include "compiler/plan/cpu/scans.h"

#include "compiler/analysis/scans/scans.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Chunks for each CPU thread, so that a thread which is held up does not hold up the rest.
constexpr int kChunksPerCpuThread = 4;

}  // namespace

// A summary that only sums is made in vectors. Any other takes as long as the loop itself.
std::optional<Split> chooseCpuScanChunks(Workspace& work, const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const std::optional<Levels> levels = recurrencesOf(loop);
  if (!levels) return std::nullopt;
  const auto isSum = [](const Recurrence& one) {
    return one.kind == Recurrence::Kind::Fold && !one.resets();
  };
  const bool isQuick = levels->size() == 1 && std::ranges::all_of(levels->front(), isSum);
  const int runs = (isQuick ? 0 : static_cast<int>(levels->size())) + (needsFinalRun(loop) ? 1 : 0);
  const Expr items = max(work.itemCount(stage.axes), 1);
  if (!work.assume.prefer(lt(2 * kTermsPerCpuChunk, typicalWork(work, stage.axes, {loop}))) ||
      !work.assume.prefer(lt(items * runs, work.processors())))
    return std::nullopt;
  return Split{at, loop.results[0], work.processors() * kChunksPerCpuThread};
}

}  // namespace ndk::middle

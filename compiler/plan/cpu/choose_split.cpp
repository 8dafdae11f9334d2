#include "compiler/plan/cpu/choose_split.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/plan/cpu/tiles.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each takes memory for its sums, however long a loop with no array to walk is.
constexpr int kMostChunks = 1 << 22;

/// The lanes of vectors share the terms, unless the kernel is strict.
bool isLongForOneTask(Workspace& work, Expr terms) {
  const int sums = work.attributes.strict ? 1 : kSumsPerVectorLoop;
  return work.assume.prefer(lt(sums * kTermsPerCpuChunk, terms));
}

bool sumsFloats(const Stmt& loop) {
  return std::ranges::any_of(assignedBy(loop),
                             [](Expr sum) { return partOf(sum.type()) == Type::Float32; });
}

bool needsAccuracy(Workspace& work, const Stage& stage, const Stmt& loop, Expr terms) {
  if (!loop.isOverItems()) return sumsFloats(loop) && isLongForOneTask(work, terms);
  const bool isUnknown = !work.assume.isInformed() && !work.assume.isSmall() && stage.isMain();
  return isUnknown || isLongForOneTask(work, terms);
}

bool needsTasks(Workspace& work, const Stage& stage, Expr terms) {
  return work.assume.prefer(lt(2 * kTermsPerCpuChunk, terms)) &&
         work.assume.prefer(lt(work.itemCount(stage.axes), kItemsToOccupyThreads));
}

/// Splits the inner loop instead if one iteration of the outer is more than a chunk.
Split splitLongLoop(Workspace& work, const Stmt& loop, std::size_t at, Expr terms) {
  const Stmt* inner = soleInnerLoop(work, loop);
  const bool splitsInner = inner != nullptr && inner->isOverItems() &&
                           work.assume.prefer(lt(tripsOf(work, loop) * kTermsPerCpuChunk, terms));
  const Stmt& chosen = splitsInner ? *inner : loop;
  const Expr length = splitsInner ? tripsOf(work, chosen) : terms;
  return {at, chosen.results[0],
          min(max(length / work.tuned("chunk", kTermsPerCpuChunk), 1), kMostChunks)};
}

std::optional<Split> splitColumnWalk(Workspace& work, const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const Expr items = max(work.itemCount(stage.axes), 1), trips = tripsOf(work, loop);
  const Expr chunks =
      min(trips / work.tuned("chunk", kRowsPerCpuChunk), kMostCpuPartialSums / items);
  if (!work.assume.isInformed() || !stage.isMain() || !walksDownColumns(work, stage, loop) ||
      !work.assume.prefer(lt(1, chunks)))
    return std::nullopt;
  return Split{at, loop.results[0], max(chunks, 1)};
}

}  // namespace

std::optional<Split> chooseCpuSplit(Workspace& work, const Stage& stage) {
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    const Stmt& loop = stage.body[at];
    if (!canSplit(work, stage, at)) continue;
    const Expr terms = typicalWork(work, stage.axes, {loop});
    const bool isInaccurate = needsAccuracy(work, stage, loop, terms);
    if (needsTasks(work, stage, terms) || isInaccurate) return splitLongLoop(work, loop, at, terms);
    if (const auto split = splitColumnWalk(work, stage, at)) return split;
  }
  return std::nullopt;
}

}  // namespace ndk::middle

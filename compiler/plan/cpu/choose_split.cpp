#include "compiler/plan/cpu/choose_split.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/plan.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A running sum of this many terms is still accurate, and is enough work for a task.
constexpr std::int64_t kChunk = 1 << 15;

/// A walk down columns has wide tasks, and so few. It is cut to give about this many partial sums.
constexpr std::int64_t kPartialSums = 1 << 16;
constexpr std::int64_t kRowsPerChunk = 256;

/// The lanes of vectors share the terms, unless the kernel is strict.
bool isLongForOneTask(Workspace& work, Expr terms) {
  const int lanes = work.request.kernel.attributes.strict ? 1 : 32;
  return work.assume.prefer(lt(lanes * kChunk, terms));
}

bool sumsFloats(const Stmt& loop) {
  return std::ranges::any_of(assignedBy(loop),
                             [](Expr sum) { return partOf(sum.type()) == Type::Float32; });
}

}  // namespace

std::optional<Split> chooseCpuSplit(Workspace& work, const Stage& stage) {
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    const Stmt& loop = stage.body[at];
    if (!canSplit(work, stage, at)) continue;
    const Expr total = typicalWork(work, stage.axes, {loop});
    const bool isUnknown = !work.assume.isInformed() && !work.assume.isSmall() && stage.isMain();
    const bool needsAccuracy = loop.isOverItems()
                                   ? isUnknown || isLongForOneTask(work, total)
                                   : sumsFloats(loop) && isLongForOneTask(work, total);
    const bool needsTasks = work.assume.prefer(lt(2 * kChunk, total)) &&
                            work.assume.prefer(lt(work.itemCount(stage.axes), 64));
    if (!needsAccuracy && !needsTasks) {
      const Expr items = max(work.itemCount(stage.axes), 1), trips = tripsOf(work, loop);
      const Expr chunks = min(trips / work.tuned("chunk", kRowsPerChunk), kPartialSums / items);
      if (work.assume.isInformed() && stage.isMain() && walksDownColumns(work, stage, loop) &&
          work.assume.prefer(lt(1, chunks))) {
        return Split{at, loop.results[0], max(chunks, 1)};
      }
      continue;
    }
    const Stmt* inner = soleInnerLoop(work, loop);
    const bool cutsInner = inner != nullptr && inner->isOverItems() &&
                           work.assume.prefer(lt(tripsOf(work, loop) * kChunk, total));
    const Stmt& chosen = cutsInner ? *inner : loop;
    const Expr length = cutsInner ? tripsOf(work, chosen) : total;
    return Split{at, chosen.results[0], max(length / work.tuned("chunk", kChunk), 1)};
  }
  return std::nullopt;
}

}  // namespace ndk::middle

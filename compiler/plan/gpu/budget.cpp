#include "compiler/plan/gpu/budget.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/analysis/term_counts.h"
#include "compiler/plan/bins.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Counts an array in shared memory, where each is aligned for the widest access.
void reserve(GpuSchedule& schedule, int elements, Type type) {
  const int accesses = (elements * sizeOf(type) + kWidestAccessBytes - 1) / kWidestAccessBytes;
  schedule.sharedBytes += accesses * kWidestAccessBytes;
}

/// The shared memory that is not yet reserved, up to `most`.
int spareBytes(const Workspace& work, const GpuSchedule& schedule, int most) {
  return std::clamp(work.request.target.sharedBytesPerBlock - schedule.sharedBytes, 0, most);
}

void reserveCache(GpuSchedule& schedule, const CachedReads& cache) {
  const int rows = cache.induction ? cache.depth : schedule.tiles.back().perBlock();
  for (const CachedLoad& load : cache.loads)
    reserve(schedule, rows * (schedule.tiles[load.axis].perBlock() + load.padding),
            load.result.type());
}

/// A scan has a total for each warp.
void reserveScan(const Stage& stage, GpuSchedule& schedule) {
  const Stmt& scan = *std::ranges::find(stage.body, StmtKind::GroupScan, &Stmt::kind);
  reserve(schedule, schedule.threads() / kWarp, scan.operands[0].type());
}

/// Each type gets an equal share, but at least one row, which has a value from every thread.
void sizeExchanges(const Workspace& work, GpuSchedule& schedule) {
  std::map<Type, int>& exchanges = schedule.group.exchangeRows;
  for (const SharedLoop& loop : schedule.group.loops) {
    for (const Reducer& sum : loop.sums) exchanges[exchangedType(sum.variable.type())] = 1;
  }
  const int spare = spareBytes(work, schedule, kMostBytesOfExchanges);
  for (auto& [type, rows] : exchanges) {
    const int share = std::min(spare / static_cast<int>(exchanges.size()), kMostExchangeBytes);
    rows = std::max(share / (schedule.threads() * sizeOf(type)), 1);
    reserve(schedule, rows * schedule.threads(), type);
  }
}

/// True if a block may add very many terms to one bin of one copy. The copies get equal shares if
/// the update is in one loop, which is then the one that the group's `lanes` share.
bool mayDrift(Workspace& work, const Stage& stage, const BinSet& bins, int lanes) {
  if (!work.longAtomicSums.contains(bins.output)) return false;
  TermCounts counts(work, stage);
  const Expr terms =
      counts.sumOver(stage.body, StmtKind::Accumulate, bins.output, [&](const Stmt& stmt) {
        const Expr all = counts.within(stmt);
        return all && counts.loopsAround(stmt).size() == 1 ? all / std::min(bins.copies, lanes)
                                                           : all;
      });
  return !work.assume.requireOrWish(isShortSum(work, terms));
}

/// Each set gets an equal share, a power of two, and fills it with up to a copy for each bank.
void sizeBins(Workspace& work, const Stage& stage, GpuSchedule& schedule) {
  const auto spare = static_cast<std::size_t>(spareBytes(work, schedule, kMostSharedBinBytes));
  const auto share = static_cast<int>(std::bit_floor(spare) / std::bit_ceil(schedule.bins.size()));
  for (BinSet& bins : std::exchange(schedule.bins, {})) {
    const Type type = computeTypeOf(work[bins.output].type);
    const Expr count = work.elementCount(bins.output);
    const int room = share / sizeOf(type);
    if (room == 0) continue;
    bins.capacity = work.assume.sizeClass(count, room);
    if (!work.assume.require(le(count, bins.capacity))) continue;
    bins.copies = work.tuned("copies", std::min(room / bins.capacity, kWarp));
    bins.mayDrift = mayDrift(work, stage, bins, schedule.group.lanes);
    reserve(schedule, bins.capacity * bins.copies, type);
    schedule.bins.push_back(std::move(bins));
  }
}

/// Only a large product asks for resident blocks. Rationing its registers for more than can be
/// resident would make it spill for nothing.
int mostResidentBlocks(const TargetInfo& target, const GpuSchedule& schedule) {
  return std::min({target.sharedBytesPerProcessor / std::max(schedule.sharedBytes, 1),
                   target.threadsPerProcessor / schedule.threads(),
                   target.registersPerProcessor / (schedule.threads() * kLargeProductRegisters)});
}

}  // namespace

int sharedBytesOf(const Workspace& work, const Block& code) {
  GpuSchedule tally;
  for (const ArrayId id : arraysWritten(code)) {
    if (work[id].space == Space::Shared)
      reserve(tally, static_cast<int>(*constantBytes(work[id])), Type::UInt8);
  }
  return tally.sharedBytes;
}

int cacheBudget(const Workspace& work) {
  return std::min(work.request.target.sharedBytesPerBlock, kMostCacheBytes);
}

void fitToTarget(Workspace& work, const Stage& stage, GpuSchedule& schedule) {
  schedule.sharedBytes += sharedBytesOf(work, stage.body);
  if (schedule.cache) reserveCache(schedule, *schedule.cache);
  if (schedule.scansCounter) reserveScan(stage, schedule);
  if (schedule.groupSpan() > kWarp) sizeExchanges(work, schedule);
  sizeBins(work, stage, schedule);
  if (!schedule.cache || !schedule.cache->induction) return;
  const int most = mostResidentBlocks(work.request.target, schedule);
  schedule.residentBlocks = tuned(work, stage, "resident", std::min(schedule.residentBlocks, most));
}

}  // namespace ndk::middle

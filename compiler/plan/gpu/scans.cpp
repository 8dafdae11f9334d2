#include "compiler/plan/gpu/scans.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/scans.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/gpu/occupancy.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A shorter row is read well enough by one thread.
constexpr int kFewestSharedIterations = 16;
/// With more variables than this, joining summaries costs more than reading along rows saves.
constexpr std::size_t kMostVariablesOfManyItems = 8;
/// Splitting reads the data again, so it pays only if the GPU would have under a quarter of the
/// threads that hide its latency.
constexpr int kIdleShare = 4;
/// A chunk that a warp shares is a multiple of this, so that all its tiles are whole.
constexpr int kSharedChunkUnit = 512;
/// The same for a chunk that one thread runs in strips.
constexpr int kSerialChunkUnit = 32;
/// With fewer units than this, the launches that splitting adds take longer than the loop.
constexpr int kFewestUnits = 16;

/// True if more memory runs along `loop` than along the last axis.
bool runsAlongRows(Workspace& work, const Stage& stage, const Stmt& loop) {
  if (stage.axes.size() == (stage.isChunked ? 1U : 0U)) return true;
  Traffic traffic(work, stage);
  const Expr last = stage.axes.back().index;
  double alongLoop = 0, alongAxis = 0;
  for (const Access& access : traffic.heavyIn(loop)) {
    if (traffic.denseStride(access, last)) {
      alongAxis += access.weight;
    } else if (traffic.moves(access, last) && traffic.denseStride(access, loop.results[0])) {
      alongLoop += access.weight;
    }
  }
  return alongLoop > alongAxis;
}

/// True if another loop, of about the length of `scan` or more, must run in order. Each thread that
/// shares the scan would repeat it.
bool isBesideLongLoop(Workspace& work, const Stage& stage, const Stmt& scan) {
  const auto isTheScan = [&](const Stmt& stmt) { return &stmt == &scan; };
  return anyStmt(stage.body, [&](const Stmt& loop) {
    return loop.kind == StmtKind::For && !loop.isScan && !anyStmt(loop, isTheScan) &&
           !examineLoop(work, loop).isParallel() && !examineScan(work, loop, loop.results) &&
           work.assume.prefer(le(typicalTrips(work, stage.axes, scan),
                                 typicalTrips(work, stage.axes, loop) * kFewestSharedIterations));
  });
}

}  // namespace

std::optional<Split> chooseGpuScanChunks(Workspace& work, const Stage& stage, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const bool isShared = runsAlongRows(work, stage, loop);
  const Expr threads = max(work.itemCount(stage.axes), 1) * (isShared ? kWarp : 1);
  const Expr enough = workToReach(work, Occupancy::HidesLatency);
  const int unit = hasLoop(loop.body) ? (isShared ? kWarp : 1)
                   : isShared         ? kSharedChunkUnit
                                      : kSerialChunkUnit;
  if (!work.assume.prefer(le(threads * kIdleShare, enough)) ||
      !work.assume.prefer(le(kFewestUnits * unit, tripsOf(work, loop))))
    return std::nullopt;
  return Split{at, loop.results[0], max(enough / threads, 1), work.tuned("chunk", unit)};
}

bool isScanWorthSharing(Workspace& work, const Stage& stage, const Stmt& loop) {
  if (work.assume.isSmall()) return true;
  if (!work.assume.prefer(le(kFewestSharedIterations, typicalTrips(work, stage.axes, loop))))
    return false;
  if (assignedBy(loop).size() <= kMostVariablesOfManyItems && runsAlongRows(work, stage, loop) &&
      !isBesideLongLoop(work, stage, loop))
    return true;
  return work.assume.prefer(
      le(work.itemCount(stage.axes) * kWarp, workToReach(work, Occupancy::HidesLatency) * 2));
}

}  // namespace ndk::middle

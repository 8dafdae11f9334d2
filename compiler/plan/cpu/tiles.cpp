#include "compiler/plan/cpu/tiles.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/contraction.h"
#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/non_temporal.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/plan/cpu/vectors.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Kind = CpuSchedule::Kind;

int bytesOf(const auto& variables) {
  int bytes = 0;
  for (const Expr variable : variables) bytes += sizeOf(variable.type());
  return bytes;
}

/// Halves `count` until that many parts of `bytes` each are few enough for a task's local arrays.
int fitting(int count, int bytes) {
  while (count > 1 && count * bytes > kMostTileBytes) count /= 2;
  return count;
}

/// Each `plan` function that returns a `bool` leaves the schedule alone unless that is true.
class TilePlanner {
 public:
  TilePlanner(Workspace& work, const Stage& stage)
      : work_(work),
        stage_(stage),
        row_(rowAxisOf(stage)),
        column_(stage.axes.back()),
        loop_(std::ranges::find(stage.body, StmtKind::For, &Stmt::kind)),
        hasLoops_(hasLoop(stage.body)),
        declared_(declaredIn(stage.body)) {}

  CpuSchedule run() {
    if (row_ != nullptr) schedule_.rowAxis = row_->index;
    const bool isRegular = work_.assume.isInformed() && isJammable(stage_.body) &&
                           !contains(stage_.body, StmtKind::Atomic);
    if (isRegular && (planContraction() || planTranspose())) return schedule_;
    schedule_.obstacle = obstacleAcrossItems(work_, stage_);
    if (!schedule_.obstacle)
      schedule_.vectors = work_.tuned("vectors", vectorsAcrossItems(work_, stage_));
    schedule_.columns = work_.tuned("columns", itemsPerTask());
    if (schedule_.vectors == 0) return schedule_;
    if (isRegular && !planColumnWalk()) planSharedRows();
    if (schedule_.jammedRows == 1 && planNonTemporalStores()) planLongRuns();
    return schedule_;
  }

 private:
  bool isAtLeast(Expr size, int least) { return work_.assume.prefer(le(least, size)); }

  int itemsPerTask() {
    if (!hasLoops_) return kItemsPerTask;
    if (schedule_.vectors > 0)
      return std::max(kItemsPerVector * schedule_.vectors, kFewestVectorItemsPerTask);
    return isAtLeast(work_.itemCount(stage_.axes), kManyScalarItems) ? kScalarItemsPerTask : 1;
  }

  bool planNonTemporalStores() {
    return !hasLoops_ && chooseNonTemporalStores(work_, stage_, stage_.body, column_,
                                                 work_.itemCount(stage_.axes), schedule_);
  }

  /// The tile that suits non-temporal stores.
  void planLongRuns() {
    schedule_.buffersRows = !isAtLeast(column_.extent, kShortestUnbufferedRow);
    schedule_.columns = work_.tuned(
        "columns", schedule_.buffersRows ? kShortestUnbufferedRow : kNonTemporalItemsPerTask);
    if (schedule_.buffersRows) schedule_.rows = kBufferedRowsPerTask;
    schedule_.vectors = work_.tuned("vectors", kSomeVectorsAtOnce);
  }

  /// True if the loop is long, and a tile can leave it and come back: every item has the same
  /// iterations, and what comes before them can be repeated.
  bool canBlock() {
    if (assignedBy(*loop_).size() > kMostBlockedVariables) return false;
    ExprSet changing = declared_;
    changing.insert(column_.index);
    if (row_ != nullptr) changing.insert(row_->index);
    const Block before(stage_.body.begin(), loop_);
    const std::set<ArrayId> written = arraysWritten(loop_->body);
    const auto isWritten = [&](ArrayId array) { return written.contains(array); };
    return !mentionsAny(loop_->operands, changing) && !hasEffects(before) && !hasLoop(before) &&
           std::ranges::none_of(arraysLoaded(before), isWritten) &&
           isAtLeast(typicalTrips(work_, stage_.axes, *loop_), kFewestBlockedIterations);
  }

  void block(int depth) {
    schedule_.kind = Kind::Blocked;
    schedule_.blockedLoop = loop_->results[0];
    schedule_.depth = work_.tuned("depth", depth);
  }

  /// True of a load that every item makes, in each iteration of `induction` if that is given, from
  /// an element that can be named ahead of the item.
  bool canPack(const Access& access, Expr induction = {}) {
    ExprSet unknown = declared_;
    if (induction) unknown.erase(induction);
    const Stmt& load = *access.stmt;
    return !access.isWrite() && !access.isConditional &&
           access.loops.size() == (induction ? 1U : 0U) &&
           !arraysWritten(stage_.body).contains(load.array) && !mentionsAny(load.indices, unknown);
  }

  /// The loop's loads that change along a row, if all the rows can share each of them in a panel.
  /// Otherwise none.
  ExprSet columnFactors() {
    Traffic traffic(work_, stage_);
    ExprSet factors;
    for (const auto& [access, axes] :
         classifyAccesses(traffic, *loop_, row_->index, column_.index)) {
      if (!traffic.moves(access, column_.index)) continue;
      if (axes != IndexedBy::Second || !canPack(access, loop_->results[0])) return {};
      factors.insert(access.stmt->results[0]);
    }
    return factors;
  }

  /// A loop each of whose loads serves a whole row or a whole column of items.
  bool planContraction() {
    if (row_ == nullptr || loop_ == stage_.body.end() || hasLoop(loop_->body)) return false;
    ExprSet packed = columnFactors();
    if (packed.empty() || packed.size() > kMostPanels || !canBlock() ||
        !isAtLeast(row_->extent, kShortestPanelAxis) ||
        !isAtLeast(column_.extent, kShortestPanelAxis))
      return false;
    const std::vector<Expr> carried = assignedBy(*loop_);
    const int sums = std::max(static_cast<int>(carried.size()), 1);
    const bool isLight = operationsIn(stage_.body) <= kLightOperations &&
                         statementCount(stage_.body) <= kMostLightProductStatements;
    const int jammed =
        isLight ? std::max(kSumVectorsInRegisters / kSomeVectorsAtOnce / sums, 1) : 1;
    if (isLight && sums == 1 && planThinProduct()) return true;
    const int rows = kCpuProductRows * (isAtLeast(row_->extent, kTallCpuProduct) ? 2 : 1);
    const bool isDeep = isAtLeast(typicalTrips(work_, stage_.axes, *loop_), kCpuProductDepth + 1);
    block(fitting(kCpuProductDepth * (isDeep ? 2 : 1), kCpuProductColumns * bytesOf(packed)));
    schedule_.columns = work_.tuned("columns", kCpuProductColumns);
    schedule_.rows = work_.tuned("rows", fitting(rows, kCpuProductColumns * bytesOf(carried)));
    schedule_.jammedRows = work_.tuned("jam", jammed);
    // AVX-512 has twice the registers, so each row takes twice the vectors.
    const int vectors =
        work_.request.target.vectorBits == 512 ? kManyVectorsAtOnce : kSomeVectorsAtOnce;
    schedule_.vectors = work_.tuned("vectors", isLight ? vectors : 1);
    schedule_.packed = std::move(packed);
    return true;
  }

  /// Few rows would not repay a panel, so they read long runs of the other factor where it lies.
  bool planThinProduct() {
    const int columns = work_.tuned("columns", kThinProductColumns);
    if (isAtLeast(row_->extent, kMostThinProductRows + 1) || !isAtLeast(column_.extent, columns) ||
        !walksDownColumns(work_, stage_, *loop_))
      return false;
    block(kThinProductDepth);
    schedule_.columns = columns;
    schedule_.rows = kMostThinProductRows;
    schedule_.jammedRows = work_.tuned("jam", kSharingRows);
    schedule_.vectors = work_.tuned("vectors", kSomeVectorsAtOnce);
    return true;
  }

  /// Accesses that are contiguous along another axis than the last, which then has the rows.
  bool planTranspose() {
    if (hasLoops_) return false;
    Traffic traffic(work_, stage_);
    for (std::size_t k = stage_.axes.size() - 1; k-- > (stage_.isChunked ? 1U : 0U);) {
      const Dimension& axis = stage_.axes[k];
      std::vector<Access> transposed = traffic.heavy();
      std::erase_if(transposed, [&](const Access& access) {
        return !isTransposed(traffic, access, axis.index, column_.index);
      });
      if (transposed.empty() || !isAtLeast(axis.extent, kShortestPanelAxis)) continue;
      transposeAlong(axis, transposed);
      return true;
    }
    return false;
  }

  void transposeAlong(const Dimension& axis, const std::vector<Access>& transposed) {
    schedule_ = {
        .kind = Kind::Transposing, .rowAxis = axis.index, .vectors = work_.tuned("vectors", 1)};
    for (const Access& access : transposed) {
      if (canPack(access) && schedule_.packed.size() < kMostPanels)
        schedule_.packed.insert(access.stmt->results[0]);
    }
    const int bytes = transposed[0].bytes;
    const bool isNonTemporal =
        schedule_.packed.size() == 1 && bytes >= kNarrowestNonTemporalTranspose &&
        isAtLeast(column_.extent, kShortestUnbufferedRow) && planNonTemporalStores();
    const int side = kTransposedTileSide * (isNonTemporal ? 2 : 1), rows = side / bytes;
    schedule_.rows = work_.tuned("rows", rows);
    schedule_.columns = work_.tuned("columns", fitting(side, rows * bytesOf(schedule_.packed)));
  }

  bool planColumnWalk() {
    if (loop_ == stage_.body.end() || !walksDownColumns(work_, stage_, *loop_) || !canBlock() ||
        !isAtLeast(column_.extent, kFewestWalkedColumns))
      return false;
    block(kWalkedRows);
    schedule_.columns = work_.tuned("columns", kWalkedColumns);
    schedule_.rows = 1;
    schedule_.vectors = work_.tuned("vectors", std::min(schedule_.vectors, kSomeVectorsAtOnce));
    return true;
  }

  /// Rows run together if at least half of the vectors that one loads serve the next too.
  void planSharedRows() {
    if (row_ == nullptr || hasLoops_) return;
    Traffic traffic(work_, stage_);
    int loads = 0, shared = traffic.overlappingLoads(row_->index);
    for (const Access& access : traffic.accesses()) {
      if (access.isWrite() || !traffic.moves(access, column_.index)) continue;
      ++loads;
      shared += traffic.moves(access, row_->index) ? 0 : 1;
    }
    const bool pays = shared >= kFewestSharedLoads && 2 * shared >= loads &&
                      kSharingRows * statementCount(stage_.body) <= kMostSharingRowStatements;
    schedule_.jammedRows = work_.tuned("jam", pays ? kSharingRows : 1);
    if (pays) schedule_.vectors = work_.tuned("vectors", 1);
  }

  Workspace& work_;
  const Stage& stage_;
  const Dimension* row_;
  Dimension column_;
  Block::const_iterator loop_;  ///< The first top-level `For`, or the end of the body.
  bool hasLoops_;
  ExprSet declared_;
  CpuSchedule schedule_;
};

}  // namespace

CpuSchedule planTiles(Workspace& work, const Stage& stage) {
  return TilePlanner(work, stage).run();
}

bool walksDownColumns(Workspace& work, const Stage& stage, const Stmt& loop) {
  if (stage.axes.empty()) return false;
  Traffic traffic(work, stage);
  return std::ranges::any_of(traffic.heavyIn(loop), [&](const Access& access) {
    return isTransposed(traffic, access, stage.axes.back().index, loop.results[0]);
  });
}

const Dimension* rowAxisOf(const Stage& stage) {
  return stage.axes.size() < (stage.isChunked ? 3U : 2U) ? nullptr
                                                         : &stage.axes[stage.axes.size() - 2];
}

}  // namespace ndk::middle

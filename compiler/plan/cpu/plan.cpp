#include "compiler/plan/cpu/plan.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/cpu/non_temporal.h"
#include "compiler/plan/cpu/vectors.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Kind = CpuSchedule::Kind;

constexpr int kItemsPerTask = 4096;

/// The ends of each streamed run are written slowly, through the cache.
constexpr int kStreamedItemsPerTask = 16384;

/// Twelve vectors of sums leave room for their operands in sixteen registers.
constexpr int kSumsInRegisters = 12;

/// A tile of a transpose reads so many bytes from each of so many rows, or twice that if it
/// streams.
constexpr int kTransposedSide = 256;

constexpr int kShortRow = 1024;
constexpr std::size_t kMaxPanels = 4;
constexpr std::size_t kMaxCarried = 8;
constexpr int kMaxJammedStatements = 600;

/// A tile's local arrays lie on the stack, and should stay in the second cache.
constexpr int kMaxLocalBytes = 256 * 1024;

int bytesOf(const auto& variables) {
  int bytes = 0;
  for (const Expr variable : variables) bytes += sizeOf(variable.type());
  return bytes;
}

/// Halves `count` until that many parts of `bytes` each are few enough for a task's local arrays.
int fitting(int count, int bytes) {
  while (count > 1 && count * bytes > kMaxLocalBytes) count /= 2;
  return count;
}

int statementsIn(const Block& block) {
  int count = 0;
  forEachStmt(block, [&](const Stmt&) { ++count; });
  return count;
}

bool iterates(const Block& block) {
  return contains(block, StmtKind::For) || contains(block, StmtKind::Loop);
}

class Planner {
 public:
  Planner(Workspace& work, Stage& stage)
      : work_(work), stage_(stage), column_(stage.axes.back()), declared_(declaredIn(stage.body)) {}

  CpuSchedule run() {
    const bool isRegular = work_.assume.isInformed() && isJammable(stage_.body) &&
                           !contains(stage_.body, StmtKind::Atomic);
    if (isRegular && (planContraction() || planTranspose())) return schedule_;
    schedule_.obstacle = obstacleAcrossItems(work_, stage_);
    schedule_.vectors = !schedule_.obstacle ? work_.tuned("vectors", vectorsAtOnce()) : 0;
    schedule_.columns = work_.tuned("columns", itemsPerTask());
    if (isRegular && schedule_.vectors > 0 && !planColumnWalk()) planSharedRows();
    if (schedule_.vectors > 0 && schedule_.jammedRows == 1 && bypassesCache()) planStreams();
    return schedule_;
  }

 private:
  bool isAtLeast(Expr size, int least) { return work_.assume.prefer(le(least, size)); }

  bool bypassesCache() {
    return !iterates(stage_.body) &&
           streamStores(work_, stage_, stage_.body, column_, work_.itemCount(stage_.axes));
  }

  void planStreams() {
    schedule_.buffersRows = !isAtLeast(column_.extent, kShortRow);
    schedule_.columns =
        work_.tuned("columns", schedule_.buffersRows ? kShortRow : kStreamedItemsPerTask);
    if (schedule_.buffersRows) schedule_.rows = kStreamedItemsPerTask / kShortRow * 4;
    schedule_.vectors = work_.tuned("vectors", 2);
  }

  /// A chain of operations that wait for each other needs other work to fill the time.
  int vectorsAtOnce() {
    if (!work_.assume.isInformed()) return 1;
    const int operations = operationsIn(stage_.body);
    if (!iterates(stage_.body) && operations < 24) {
      // With so little to do, the cost of the loop itself shows.
      return operations <= 4 && isAtLeast(column_.extent, 256) ? 4 : 1;
    }
    // One pass through the loops then serves a whole row.
    const std::int64_t width = column_.extent.integer().value_or(0);
    if (iterates(stage_.body) && operations <= 8 && width > 8 && width <= 32)
      return width > 16 ? 4 : 2;
    if (operations > 32 && operations <= 96 && waitsForOneSum() && isAtLeast(column_.extent, 64))
      return 4;
    if (operations > 48 || !isAtLeast(column_.extent, 64)) return 1;
    if (operations > 32 || !iterates(stage_.body) || !isJammable(stage_.body)) return 2;
    return operations <= 4 && isAtLeast(column_.extent, 1024) ? 8 : 4;
  }

  /// True if the item has loops, and the innermost carry a single variable.
  bool waitsForOneSum() const {
    const auto carriesSeveral = [](const Stmt& stmt) {
      return stmt.kind == StmtKind::For && !iterates(stmt.body) && assignedBy(stmt).size() > 1;
    };
    return iterates(stage_.body) && isJammable(stage_.body) &&
           !anyStmt(stage_.body, carriesSeveral);
  }

  int itemsPerTask() {
    if (!iterates(stage_.body)) return kItemsPerTask;
    if (schedule_.vectors > 0) return std::max(16 * schedule_.vectors, 64);
    return isAtLeast(work_.itemCount(stage_.axes), 1 << 14) ? 16 : 1;
  }

  /// True if a tile can leave the loop and come back: every item has the same rounds, and what
  /// comes before them can be repeated.
  bool canBlock(std::size_t at) {
    const Stmt& loop = stage_.body[at];
    if (loop.kind != StmtKind::For || assignedBy(loop).size() > kMaxCarried) return false;
    ExprSet changing = declared_;
    changing.insert(column_.index);
    if (const Dimension* row = rowAxisOf(stage_)) changing.insert(row->index);
    const Block before(stage_.body.begin(), stage_.body.begin() + static_cast<std::ptrdiff_t>(at));
    const auto changes = [&](Expr bound) { return mentionsAny(bound, changing); };
    const std::set<ArrayId> written = arraysWritten(loop.body);
    const auto isWritten = [&](ArrayId array) { return written.contains(array); };
    return std::ranges::none_of(loop.operands, changes) && !hasEffects(before) &&
           !iterates(before) && std::ranges::none_of(arraysLoaded(before), isWritten) &&
           isAtLeast(typicalTrips(work_, stage_.axes, loop), 32);
  }

  /// True of a load that every item makes, from an element that can be named ahead of the item.
  bool canPack(const Access& access, Expr counter = {}) {
    ExprSet unknown = declared_;
    if (counter) unknown.erase(counter);
    const Stmt& load = *access.stmt;
    return !access.isWrite() && !access.isConditional &&
           access.loops.size() == (counter ? 1U : 0U) &&
           !arraysWritten(stage_.body).contains(load.array) &&
           std::ranges::none_of(load.indices, [&](Expr i) { return mentionsAny(i, unknown); });
  }

  /// A loop each of whose loads serves a whole row or a whole column of items.
  bool planContraction() {
    const Dimension* row = rowAxisOf(stage_);
    if (row == nullptr) return false;
    const auto loop = std::ranges::find(stage_.body, StmtKind::For, &Stmt::kind);
    if (loop == stage_.body.end() || iterates(loop->body)) return false;
    Traffic traffic(work_, stage_);
    ExprSet packed;
    for (const Access& access : traffic.accesses()) {
      if (!access.isInside(*loop) || !traffic.moves(access, column_.index)) continue;
      const auto usesRow = [&](Expr index) { return mentions(index, row->index); };
      if (std::ranges::any_of(access.stmt->indices, usesRow) || !canPack(access, loop->results[0]))
        return false;
      packed.insert(access.stmt->results[0]);
    }
    const auto at = static_cast<std::size_t>(loop - stage_.body.begin());
    if (packed.empty() || packed.size() > kMaxPanels || !canBlock(at)) return false;
    if (!isAtLeast(row->extent, 8) || !isAtLeast(column_.extent, 8)) return false;
    const int sums = std::max(static_cast<int>(assignedBy(*loop).size()), 1);
    const bool isLight = operationsIn(stage_.body) <= 32 && statementsIn(stage_.body) <= 64;
    const int jammed = isLight ? std::max(kSumsInRegisters / 2 / sums, 1) : 1;
    constexpr int kColumns = 64;
    const int rows =
        fitting(isAtLeast(row->extent, 1024) ? 384 : 192, kColumns * bytesOf(assignedBy(*loop)));
    const int depth = fitting(isAtLeast(typicalTrips(work_, stage_.axes, *loop), 129) ? 256 : 128,
                              kColumns * bytesOf(packed));
    schedule_ = {.kind = Kind::Blocked,
                 .columns = work_.tuned("columns", kColumns),
                 .rows = work_.tuned("rows", rows),
                 .jammedRows = work_.tuned("jam", jammed),
                 .vectors = work_.tuned("vectors", isLight ? 2 : 1),
                 .loop = at,
                 .depth = work_.tuned("depth", depth),
                 .packed = std::move(packed)};
    return true;
  }

  bool planTranspose() {
    if (iterates(stage_.body)) return false;
    Traffic traffic(work_, stage_);
    for (std::size_t k = stage_.axes.size() - 1; k-- > (stage_.isChunked ? 1U : 0U);) {
      std::vector<Access> crossing = traffic.heavy();
      std::erase_if(crossing, [&](const Access& access) {
        return traffic.denseStride(access, stage_.axes[k].index) != 1 ||
               !traffic.moves(access, column_.index) || traffic.denseStride(access, column_.index);
      });
      if (crossing.empty() || !isAtLeast(stage_.axes[k].extent, 8)) continue;
      schedule_ = {.kind = Kind::Transposing, .vectors = work_.tuned("vectors", 1)};
      for (const Access& access : crossing) {
        if (canPack(access) && schedule_.packed.size() < kMaxPanels)
          schedule_.packed.insert(access.stmt->results[0]);
      }
      std::swap(stage_.axes[k], stage_.axes[stage_.axes.size() - 2]);
      const int bytes = crossing[0].bytes;
      const bool isLarge = schedule_.packed.size() == 1 && bytes >= 4 &&
                           isAtLeast(column_.extent, kShortRow) && bypassesCache();
      const int side = kTransposedSide * (isLarge ? 2 : 1), rows = side / bytes;
      schedule_.rows = work_.tuned("rows", rows);
      schedule_.columns = work_.tuned("columns", fitting(side, rows * bytesOf(schedule_.packed)));
      return true;
    }
    return false;
  }

  bool planColumnWalk() {
    const auto loop = std::ranges::find(stage_.body, StmtKind::For, &Stmt::kind);
    const auto at = static_cast<std::size_t>(loop - stage_.body.begin());
    if (loop == stage_.body.end() || !walksDownColumns(work_, stage_, *loop) || !canBlock(at) ||
        !isAtLeast(column_.extent, 128)) {
      return false;
    }
    schedule_.kind = Kind::Blocked;
    schedule_.columns = work_.tuned("columns", 2048);
    schedule_.rows = 1;
    schedule_.vectors = work_.tuned("vectors", std::min(schedule_.vectors, 2));
    schedule_.loop = at;
    schedule_.depth = work_.tuned("depth", 8);
    return true;
  }

  /// Rows run together if at least half of the vectors that one loads serve the next too.
  void planSharedRows() {
    const Dimension* row = rowAxisOf(stage_);
    if (row == nullptr || iterates(stage_.body)) return;
    Traffic traffic(work_, stage_);
    int loads = 0, shared = traffic.overlappingLoads(row->index);
    for (const Access& access : traffic.accesses()) {
      if (access.isWrite() || !traffic.moves(access, column_.index)) continue;
      ++loads;
      shared += traffic.moves(access, row->index) ? 0 : 1;
    }
    constexpr int kRows = 4;
    const bool pays = shared >= 4 && 2 * shared >= loads &&
                      kRows * statementsIn(stage_.body) <= kMaxJammedStatements;
    schedule_.jammedRows = work_.tuned("jam", pays ? kRows : 1);
    if (pays) schedule_.vectors = work_.tuned("vectors", 1);
  }

  Workspace& work_;
  Stage& stage_;
  Dimension column_;
  ExprSet declared_;
  CpuSchedule schedule_;
};

}  // namespace

CpuSchedule planForCpu(Workspace& work, Stage& stage) { return Planner(work, stage).run(); }

bool walksDownColumns(Workspace& work, const Stage& stage, const Stmt& loop) {
  if (stage.axes.empty()) return false;
  Traffic traffic(work, stage);
  return std::ranges::any_of(traffic.heavy(), [&](const Access& access) {
    return access.isInside(loop) && traffic.denseStride(access, stage.axes.back().index) == 1 &&
           traffic.moves(access, loop.results[0]) && !traffic.denseStride(access, loop.results[0]);
  });
}

const Dimension* rowAxisOf(const Stage& stage) {
  return stage.axes.size() < (stage.isChunked ? 3U : 2U) ? nullptr
                                                         : &stage.axes[stage.axes.size() - 2];
}

void describe(Workspace& work, const Stage& stage, const CpuSchedule& schedule) {
  if (!stage.isMain() || (stage.isChunked && stage.axes.size() == 1)) return;
  const std::string& column = stage.axes.back().index.name();
  const Dimension* row = rowAxisOf(stage);
  const bool isForbidden = schedule.vectors == 0 && !schedule.obstacle;
  work.remark(verdictOnAxis(column, isForbidden ? Remark{Remark::Overridden} : schedule.obstacle));
  if (row != nullptr && schedule.rows > 1) {
    work.remark(
        {.kind = Remark::TaskTile,
         .parts = {{.kind = Remark::Along, .subject = row->index.name(), .count = schedule.rows},
                   {.kind = Remark::Along, .subject = column, .count = schedule.columns}}});
  } else {
    work.remark({.kind = Remark::TaskItems, .count = schedule.columns});
  }
  if (row != nullptr && schedule.jammedRows > 1)
    work.remark({Remark::JammedRows, SiteId::None, row->index.name(), schedule.jammedRows});
  if (schedule.kind == Kind::Blocked) {
    const std::string& loop = stage.body[schedule.loop].results[0].name();
    work.remark({Remark::BlockedLoop, SiteId::None, loop, schedule.depth});
  }
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load && schedule.packed.contains(stmt.results[0]))
      work.remark({Remark::Panel, stmt.site});
  });
}

}  // namespace ndk::middle

#include "compiler/schedule/cpu/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/schedule/cpu/stores.h"
#include "compiler/schedule/cpu/vectors.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/specialise.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using Kind = CpuPlan::Kind;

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
  Planner(Workspace& work, Nest& nest)
      : work_(work), nest_(nest), column_(nest.axes.back()), declared_(declaredIn(nest.body)) {}

  CpuPlan run() {
    const bool isRegular = work_.assume.isInformed() && isJammable(nest_.body) &&
                           !contains(nest_.body, StmtKind::Atomic);
    if (isRegular && (planContraction() || planTranspose())) return plan_;
    plan_.obstacle = obstacleAcrossItems(work_, nest_);
    plan_.vectors = plan_.obstacle.empty() ? work_.tuned("vectors", vectorsAtOnce()) : 0;
    plan_.columns = work_.tuned("columns", itemsPerTask());
    if (isRegular && plan_.vectors > 0 && !planColumnWalk()) planSharedRows();
    if (plan_.vectors > 0 && plan_.jammedRows == 1 && streams()) planStreams();
    return plan_;
  }

 private:
  bool isAtLeast(Expr size, int least) { return work_.assume.prefer(le(least, size)); }

  bool streams() {
    return !iterates(nest_.body) &&
           streamStores(work_, nest_, nest_.body, column_, work_.itemCount(nest_.axes));
  }

  void planStreams() {
    plan_.buffersRows = !isAtLeast(column_.extent, kShortRow);
    plan_.columns = work_.tuned("columns", plan_.buffersRows ? kShortRow : kStreamedItemsPerTask);
    if (plan_.buffersRows) plan_.rows = kStreamedItemsPerTask / kShortRow * 4;
    plan_.vectors = work_.tuned("vectors", 2);
  }

  /// A chain of operations that wait for each other needs other work to fill the time.
  int vectorsAtOnce() {
    if (!work_.assume.isInformed()) return 1;
    const int operations = operationsIn(nest_.body);
    if (!iterates(nest_.body) && operations < 24) {
      // With so little to do, the cost of the loop itself shows.
      return operations <= 4 && isAtLeast(column_.extent, 256) ? 4 : 1;
    }
    // One pass through the loops then serves a whole row.
    const std::int64_t width = column_.extent.integer().value_or(0);
    if (iterates(nest_.body) && operations <= 8 && width > 8 && width <= 32)
      return width > 16 ? 4 : 2;
    if (operations > 32 && operations <= 96 && waitsForOneSum() && isAtLeast(column_.extent, 64))
      return 4;
    if (operations > 48 || !isAtLeast(column_.extent, 64)) return 1;
    if (operations > 32 || !iterates(nest_.body) || !isJammable(nest_.body)) return 2;
    return operations <= 4 && isAtLeast(column_.extent, 1024) ? 8 : 4;
  }

  /// True if the item has loops, and the innermost carry a single variable.
  bool waitsForOneSum() const {
    const auto carriesSeveral = [](const Stmt& stmt) {
      return stmt.kind == StmtKind::For && !iterates(stmt.body) && assignedBy(stmt).size() > 1;
    };
    return iterates(nest_.body) && isJammable(nest_.body) && !anyStmt(nest_.body, carriesSeveral);
  }

  int itemsPerTask() {
    if (!iterates(nest_.body)) return kItemsPerTask;
    if (plan_.vectors > 0) return std::max(16 * plan_.vectors, 64);
    return isAtLeast(work_.itemCount(nest_.axes), 1 << 14) ? 16 : 1;
  }

  /// True if a tile can leave the loop and come back: every item has the same rounds, and what
  /// comes before them can be repeated.
  bool canBlock(std::size_t at) {
    const Stmt& loop = nest_.body[at];
    if (loop.kind != StmtKind::For || assignedBy(loop).size() > kMaxCarried) return false;
    ExprSet changing = declared_;
    changing.insert(column_.index);
    if (const Dimension* row = rowAxisOf(nest_)) changing.insert(row->index);
    const Block before(nest_.body.begin(), nest_.body.begin() + static_cast<std::ptrdiff_t>(at));
    const auto changes = [&](Expr bound) { return mentionsAny(bound, changing); };
    const std::set<ArrayId> written = arraysWritten(loop.body);
    const auto isWritten = [&](ArrayId array) { return written.contains(array); };
    return std::ranges::none_of(loop.operands, changes) && !hasEffects(before) &&
           !iterates(before) && std::ranges::none_of(arraysLoaded(before), isWritten) &&
           isAtLeast(typicalTrips(work_, nest_.axes, loop), 32);
  }

  /// True of a load that every item makes, from an element that can be named ahead of the item.
  bool canPack(const Stream& stream, Expr counter = {}) {
    ExprSet unknown = declared_;
    if (counter) unknown.erase(counter);
    const Stmt& access = *stream.access;
    return !stream.isWrite() && !stream.isConditional &&
           stream.loops.size() == (counter ? 1U : 0U) &&
           !arraysWritten(nest_.body).contains(access.array) &&
           std::ranges::none_of(access.indices, [&](Expr i) { return mentionsAny(i, unknown); });
  }

  /// A loop each of whose loads serves a whole row or a whole column of items.
  bool planContraction() {
    const Dimension* row = rowAxisOf(nest_);
    if (row == nullptr) return false;
    const auto loop = std::ranges::find(nest_.body, StmtKind::For, &Stmt::kind);
    if (loop == nest_.body.end() || iterates(loop->body)) return false;
    Traffic traffic(work_, nest_);
    ExprSet packed;
    for (const Stream& stream : traffic.streams()) {
      if (!stream.isInside(*loop) || !traffic.moves(stream, column_.index)) continue;
      const auto usesRow = [&](Expr index) { return mentions(index, row->index); };
      if (std::ranges::any_of(stream.access->indices, usesRow) ||
          !canPack(stream, loop->results[0]))
        return false;
      packed.insert(stream.access->results[0]);
    }
    const auto at = static_cast<std::size_t>(loop - nest_.body.begin());
    if (packed.empty() || packed.size() > kMaxPanels || !canBlock(at)) return false;
    if (!isAtLeast(row->extent, 8) || !isAtLeast(column_.extent, 8)) return false;
    const int sums = std::max(static_cast<int>(assignedBy(*loop).size()), 1);
    const bool isLight = operationsIn(nest_.body) <= 32 && statementsIn(nest_.body) <= 64;
    const int jammed = isLight ? std::max(kSumsInRegisters / 2 / sums, 1) : 1;
    constexpr int kColumns = 64;
    const int rows =
        fitting(isAtLeast(row->extent, 1024) ? 384 : 192, kColumns * bytesOf(assignedBy(*loop)));
    const int depth = fitting(isAtLeast(typicalTrips(work_, nest_.axes, *loop), 129) ? 256 : 128,
                              kColumns * bytesOf(packed));
    plan_ = {.kind = Kind::Blocked,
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
    if (iterates(nest_.body)) return false;
    Traffic traffic(work_, nest_);
    for (std::size_t k = nest_.axes.size() - 1; k-- > (nest_.isChunked ? 1U : 0U);) {
      std::vector<Stream> crossing = traffic.heavy();
      std::erase_if(crossing, [&](const Stream& stream) {
        return traffic.denseSlope(stream, nest_.axes[k].index) != 1 ||
               !traffic.moves(stream, column_.index) || traffic.denseSlope(stream, column_.index);
      });
      if (crossing.empty() || !isAtLeast(nest_.axes[k].extent, 8)) continue;
      plan_ = {.kind = Kind::Transposing, .vectors = work_.tuned("vectors", 1)};
      for (const Stream& stream : crossing) {
        if (canPack(stream) && plan_.packed.size() < kMaxPanels)
          plan_.packed.insert(stream.access->results[0]);
      }
      std::swap(nest_.axes[k], nest_.axes[nest_.axes.size() - 2]);
      const int bytes = crossing[0].bytes;
      const bool isLarge = plan_.packed.size() == 1 && bytes >= 4 &&
                           isAtLeast(column_.extent, kShortRow) && streams();
      const int side = kTransposedSide * (isLarge ? 2 : 1), rows = side / bytes;
      plan_.rows = work_.tuned("rows", rows);
      plan_.columns = work_.tuned("columns", fitting(side, rows * bytesOf(plan_.packed)));
      return true;
    }
    return false;
  }

  bool planColumnWalk() {
    const auto loop = std::ranges::find(nest_.body, StmtKind::For, &Stmt::kind);
    const auto at = static_cast<std::size_t>(loop - nest_.body.begin());
    if (loop == nest_.body.end() || !walksDownColumns(work_, nest_, *loop) || !canBlock(at) ||
        !isAtLeast(column_.extent, 128)) {
      return false;
    }
    plan_.kind = Kind::Blocked;
    plan_.columns = work_.tuned("columns", 2048);
    plan_.rows = 1;
    plan_.vectors = work_.tuned("vectors", std::min(plan_.vectors, 2));
    plan_.loop = at;
    plan_.depth = work_.tuned("depth", 8);
    return true;
  }

  /// Rows run together if at least half of the vectors that one loads serve the next too.
  void planSharedRows() {
    const Dimension* row = rowAxisOf(nest_);
    if (row == nullptr || iterates(nest_.body)) return;
    Traffic traffic(work_, nest_);
    int loads = 0, shared = traffic.overlappingLoads(row->index);
    for (const Stream& stream : traffic.streams()) {
      if (stream.isWrite() || !traffic.moves(stream, column_.index)) continue;
      ++loads;
      shared += traffic.moves(stream, row->index) ? 0 : 1;
    }
    constexpr int kRows = 4;
    const bool pays = shared >= 4 && 2 * shared >= loads &&
                      kRows * statementsIn(nest_.body) <= kMaxJammedStatements;
    plan_.jammedRows = work_.tuned("jam", pays ? kRows : 1);
    if (pays) plan_.vectors = work_.tuned("vectors", 1);
  }

  Workspace& work_;
  Nest& nest_;
  Dimension column_;
  ExprSet declared_;
  CpuPlan plan_;
};

}  // namespace

CpuPlan planForCpu(Workspace& work, Nest& nest) { return Planner(work, nest).run(); }

bool walksDownColumns(Workspace& work, const Nest& nest, const Stmt& loop) {
  if (nest.axes.empty()) return false;
  Traffic traffic(work, nest);
  return std::ranges::any_of(traffic.heavy(), [&](const Stream& stream) {
    return stream.isInside(loop) && traffic.denseSlope(stream, nest.axes.back().index) == 1 &&
           traffic.moves(stream, loop.results[0]) && !traffic.denseSlope(stream, loop.results[0]);
  });
}

const Dimension* rowAxisOf(const Nest& nest) {
  return nest.axes.size() < (nest.isChunked ? 3U : 2U) ? nullptr : &nest.axes[nest.axes.size() - 2];
}

void describe(Workspace& work, const Nest& nest, const CpuPlan& plan) {
  if (!nest.purpose.empty() || (nest.isChunked && nest.axes.size() == 1)) return;
  const auto say = [&](std::string text) { work.remark(SiteId::None, std::move(text)); };
  const std::string& column = nest.axes.back().index.name();
  const Dimension* row = rowAxisOf(nest);
  say(verdictOnAxis(
      column, plan.vectors > 0 || !plan.obstacle.empty() ? plan.obstacle : "NDK_TUNE forbids it"));
  say(row != nullptr && plan.rows > 1
          ? fmt::format("a task is a tile of {} along {} by {} along {}", plan.rows,
                        row->index.name(), plan.columns, column)
          : fmt::format("a task is up to {} item{}", plan.columns, plan.columns == 1 ? "" : "s"));
  if (row != nullptr && plan.jammedRows > 1) {
    say(fmt::format("{} items along {} share their loads", plan.jammedRows, row->index.name()));
  }
  if (plan.kind == Kind::Blocked) {
    say(fmt::format("a task takes {} rounds of the loop over {} at a time", plan.depth,
                    nest.body[plan.loop].results[0].name()));
  }
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load && plan.packed.contains(stmt.results[0]))
      work.remark(stmt.site, "copied to a panel that stays in the cache");
  });
}

}  // namespace ndk::schedule

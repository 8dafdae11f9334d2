#include "compiler/plan/parts.h"

#include "compiler/analysis/trip_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A launch costs about as much as this many iterations take one GPU thread.
constexpr int kIterationsPerGpuLaunch = 64;
/// A CPU vectorises a loop where it stands, so a launch pays only if threads do.
constexpr int kIterationsPerCpuLaunch = 32768;
/// A nest of up to this many items with no loop in them is scalar code.
constexpr int kMostScalarItems = 8;
/// A loop around nests is spread, rather than those nests, if it has this many iterations for each
/// processor.
constexpr int kBatchPerProcessor = 2;
/// One processor takes about as long over this many iterations as a launch does.
constexpr int kIterationsPerTurn = 32768;
/// Half of the threads that a multiprocessor can hold, which is enough to hide a load's latency.
constexpr int kStridingItemsPerProcessor = 1024;
/// As many threads, where each item writes along a ragged row and so gets a warp.
constexpr int kStridingRowsPerProcessor = 32;

bool hasFewItems(const Kernel& kernel, const Stmt& nest) {
  const std::vector<const Stmt*> axes = kernel.axesFrom(nest);
  std::int64_t items = 1;
  for (const Stmt* axis : axes) {
    const auto count = countOf(axis->operands[0], axis->operands[1], axis->operands[2]).integer();
    if (!count || *count > kMostScalarItems || (items *= *count) > kMostScalarItems) return false;
  }
  return !hasLoop(axes.back()->body);
}

/// True if `body` is a few statements on whole arrays, whose nests can be split as plain loops are.
bool onlyHasArrayValues(const Kernel& kernel, const Block& body) {
  return !anyStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) return !kernel[stmt.array].shape.empty();
    if (kernel.nestOf(stmt) != 0)
      return !kernel[stmt.site].isImplied || kernel.axesFrom(stmt).size() > 1;
    return kernel.hasNestIn(stmt);
  });
}

/// True if `body` is one nest whose items make sums of their own, so that its axes can join those
/// around it.
bool isOneNestOfSums(const Kernel& kernel, const Block& body) {
  if (body.empty() || kernel.nestOf(body.back()) == 0 || hasLoop({body.begin(), body.end() - 1}))
    return false;
  const Block& item = kernel.axesFrom(body.back()).back()->body;
  return hasLoop(item) &&
         std::ranges::none_of(body,
                              [](const Stmt& stmt) { return stmt.kind == StmtKind::Allocate; }) &&
         !anyStmt(item, [&](const Stmt& stmt) {
           return stmt.isWrite() && stmt.kind != StmtKind::Store &&
                  kernel[stmt.array].space != Space::Local;
         });
}

}  // namespace

bool takeTurns(Workspace& work, const Kernel& kernel, const std::vector<Dimension>& around,
               Expr items, const Block& body) {
  Expr largest;
  // A half that the items added to in turn would be rounded for each.
  const bool sumsHalves = anyStmt(body, [&](const Stmt& stmt) {
    if (kernel.nestOf(stmt) != 0) {
      const Expr size = typicalTrips(work, around, stmt) * typicalWork(work, around, stmt.body);
      largest = largest ? max(largest, size) : size;
    }
    return stmt.kind == StmtKind::Accumulate && isHalf(kernel[stmt.array].type);
  });
  return largest && !sumsHalves &&
         !(work.isGpu() && (onlyHasArrayValues(kernel, body) || isOneNestOfSums(kernel, body))) &&
         work.assume.prefer(le(items * 2, work.processors()) &
                            le(items * kIterationsPerTurn, largest));
}

bool isWorthSpreading(Workspace& work, const Kernel& kernel, const std::vector<Dimension>& around,
                      const Stmt& loop) {
  if (kernel.nestOf(loop) != 0) {
    const std::vector<const Stmt*> axes = kernel.axesFrom(loop);
    Expr items = work.integer(1);
    for (const Stmt* axis : axes) items = items * typicalTrips(work, around, *axis);
    return !hasFewItems(kernel, loop) && !takeTurns(work, kernel, around, items, axes.back()->body);
  }
  if (!kernel.hasNestIn(loop)) return isWorthOwnPart(work, around, loop);
  return work.assume.prefer(
      le(work.processors() * kBatchPerProcessor, typicalTrips(work, around, loop)));
}

bool isWorthOwnPart(Workspace& work, const std::vector<Dimension>& around, const Stmt& loop) {
  const Expr iterations = typicalTrips(work, around, loop) * typicalWork(work, around, loop.body);
  return work.assume.prefer(
      le(work.isGpu() ? kIterationsPerGpuLaunch : kIterationsPerCpuLaunch, iterations));
}

bool isWorthFusing(const Block& first, const Block& second, std::size_t rank, bool reduces) {
  // A longer item would need many registers, and could not be tiled.
  constexpr int kMostStatements = 160;
  // With more axes a reduction may be a product, whose tiles other work would spoil.
  constexpr std::size_t kMostAxesOfReduction = 2;
  return statementCount(first) + statementCount(second) <= kMostStatements &&
         (!reduces || rank <= kMostAxesOfReduction);
}

Expr stridingItems(Workspace& work, const Kernel& kernel, const Block& item) {
  const bool hasRow = anyStmt(item, [&](const Stmt& stmt) {
    return kernel.nestOf(stmt) != 0 && !isSizeExpr(stmt.operands[1]) &&
           anyStmt(stmt.body,
                   [](const Stmt& inner) { return inner.isWrite() && !inner.indices.empty(); });
  });
  return work.processors() *
         work.tuned("striding", hasRow ? kStridingRowsPerProcessor : kStridingItemsPerProcessor);
}

}  // namespace ndk::middle

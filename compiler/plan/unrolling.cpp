#include "compiler/plan/unrolling.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/products.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

std::optional<std::int64_t> constantTrips(const Stmt& loop) {
  const auto begin = loop.operands[0].integer(), end = loop.operands[1].integer();
  if (!begin || !end || Wide{*end} - *begin > kMostUnrolledTrips) return std::nullopt;
  return *end < *begin ? 0 : *end - *begin;
}

/// The loops that a reduction group should share, because some run through rows that belong to one
/// item each and are too long for one thread to access without waste.
ExprSet loopsToShare(Workspace& work, const Stage& stage, Traffic& traffic) {
  ExprSet kept;
  for (const Access& access : traffic.heavy()) {
    if (access.loops.size() != 1 || access.isConditional) continue;
    const Stmt& loop = *access.loops[0];
    const auto trips = constantTrips(loop);
    const auto ownsRow = [&](const Dimension& axis) {
      return traffic.moves(access, axis.index) && !traffic.denseStride(access, axis.index);
    };
    const int mostBytes = access.isWrite() ? kMostUnsharedWriteBytes : kMostUnsharedReadBytes;
    if (!trips || *trips * access.bytes <= mostBytes) continue;
    if (traffic.denseStride(access, loop.results[0]) == 1 &&
        std::ranges::all_of(stage.axes, ownsRow)) {
      kept.insert(loop.results[0]);
    }
  }
  // An item's loops are shared all alike, since each thread would repeat an unrolled one.
  if (kept.empty()) return kept;
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind != StmtKind::For) continue;
    if (!examineLoop(work, stmt).isParallel()) return {};
    if (constantTrips(stmt) > kMostUnsharedTrips) kept.insert(stmt.results[0]);
  }
  return kept;
}

}  // namespace

std::optional<std::int64_t> tripsToUnroll(const Stmt& stmt) {
  const auto trips = stmt.kind == StmtKind::For ? constantTrips(stmt) : std::nullopt;
  if (!trips || *trips * statementCount(stmt.body) > kMostUnrolledStatements) return std::nullopt;

  return hasLoop(stmt.body) && *trips > kMostCopiesOfInnerLoop ? std::nullopt : trips;
}

ExprSet loopsToKeep(Workspace& work, const Stage& stage) {
  if (!work.isGpu() || !work.assume.isInformed() || !contains(stage.body, StmtKind::For)) return {};
  Traffic traffic(work, stage);
  ExprSet kept = loopsToShare(work, stage, traffic);
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind == StmtKind::For && constantTrips(stmt) &&
        isLargeProduct(work, stage, traffic, stmt))
      kept.insert(stmt.results[0]);
  }
  return kept;
}

}  // namespace ndk::middle

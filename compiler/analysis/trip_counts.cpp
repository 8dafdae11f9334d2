#include "compiler/analysis/trip_counts.h"

#include <algorithm>
#include <limits>

namespace ndk::middle {
namespace {

using namespace ir;

/// Takes the mean length of the rows of an array that a loop with unknown bounds walks through.
Expr meanRowLength(Workspace& work, const std::vector<Dimension>& axes, const Stmt& loop,
                   int guess) {
  Expr length = work.integer(guess);
  anyStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Load) return false;
    if (stmt.indices.size() != 1) {
      const auto along = std::ranges::find(stmt.indices, loop.results[0]);
      if (along == stmt.indices.end()) return false;
      length = work[stmt.array].shape[static_cast<std::size_t>(along - stmt.indices.begin())] / 2;
      return true;
    }
    if (!walksFromOwnPlace(loop, stmt)) return false;
    length = work[stmt.array].shape[0] / (axes.empty() ? work.integer(1) : axes.front().extent);
    return true;
  });
  return length;
}

}  // namespace

bool walksFromOwnPlace(const Stmt& loop, const Stmt& stmt) {
  return stmt.kind == StmtKind::Load && stmt.indices.size() == 1 &&
         mentions(stmt.indices[0], loop.results[0]) &&
         !substitute(stmt.indices[0], {{loop.results[0], loop.operands[0]}}).isLaunchInvariant();
}

Expr countOf(Expr begin, Expr end, Expr step) {
  const auto constantStep = step.integer();
  if (begin.is(0) && step.is(1) && isNaturalSize(end)) return end;
  if (constantStep == 1) return max(end, begin) - begin;
  const Expr upwards = lt(0, step);
  const Expr from = select(upwards, begin, end), to = select(upwards, end, begin);
  const Expr span = convert(to - from - 1, Type::UInt64);
  const Expr stride = convert(select(upwards, step, -step), Type::UInt64);
  const Expr later = min(span / stride, std::numeric_limits<std::int64_t>::max() - 1);
  return select(lt(from, to) & ne(step, 0), convert(later, Type::Int64) + 1,
                begin.context().integer(0));
}

Expr typicalTrips(Workspace& work, const std::vector<Dimension>& axes, const Stmt& loop,
                  int guess) {
  if (loop.usualTrips) return loop.usualTrips;
  const Expr trips = work.algebra.canonical(loop.operands[1] - loop.operands[0]);
  if (trips.isLaunchInvariant()) return isSizeExpr(trips) ? trips : work.integer(guess);
  ExprMap first, last;
  for (const Dimension& axis : axes) {
    first[axis.index] = work.integer(0);
    last[axis.index] = axis.extent - 1;
  }
  const Expr most = max(substitute(trips, first), substitute(trips, last));
  return isSizeExpr(most) ? most : meanRowLength(work, axes, loop, guess);
}

Expr typicalWork(Workspace& work, const std::vector<Dimension>& axes, const Block& block,
                 int guess) {
  Expr most = work.integer(1);
  for (const Stmt& stmt : block) {
    if (stmt.body.empty() && stmt.otherwise.empty()) continue;
    Expr inner = max(typicalWork(work, axes, stmt.body, guess),
                     typicalWork(work, axes, stmt.otherwise, guess));
    if (stmt.kind == StmtKind::For) inner = inner * typicalTrips(work, axes, stmt, guess);
    if (stmt.kind == StmtKind::Loop) inner = inner * guess;
    most = max(most, inner);
  }
  return most;
}

}  // namespace ndk::middle

#include "compiler/transform/straighten.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/ir/scalarise_locals.h"
#include "compiler/ir/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Enough for a window of 7 by 7, or of 3 by 3 by 3.
constexpr int kMostStraightenedStatements = 256;

std::optional<std::int64_t> constantTrips(Workspace& work, const Stmt& loop) {
  if (loop.kind != StmtKind::For || !loop.operands[2].integer()) return std::nullopt;
  const Expr length = work.algebra.canonical(loop.operands[1] - loop.operands[0]);
  return countOf(work.integer(0), length, loop.operands[2]).integer();
}

/// Outer loops go first, since they may fix the bounds of inner ones.
bool unrollAll(Workspace& work, Block& block, int& budget) {
  Block out;
  for (Stmt& stmt : block) {
    if (!stmt.isLoop()) {
      if (--budget < 0 || !unrollAll(work, stmt.body, budget) ||
          !unrollAll(work, stmt.otherwise, budget))
        return false;
      out.push_back(std::move(stmt));
      continue;
    }
    const auto trips = constantTrips(work, stmt);
    if (!trips || *trips > budget || stmt.operands[0].isMutable()) return false;
    for (std::int64_t k = 0; k < *trips; ++k) {
      Block copy = freshCopy(work.context, stmt.body,
                             {{stmt.results[0], stmt.operands[0] + k * stmt.operands[2]}});
      if (!unrollAll(work, copy, budget)) return false;
      append(out, std::move(copy));
    }
  }
  block = std::move(out);
  return true;
}

}  // namespace

void expandAccumulations(Workspace& work, const Kernel& kernel, Block& code,
                         const std::set<ArrayId>& kept) {
  expandStmts(code, [&](Stmt stmt, Block& out) {
    for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
    if (stmt.kind != StmtKind::Accumulate || stmt.combine == Combine::User ||
        kept.contains(stmt.array))
      return out.push_back(std::move(stmt));
    const Expr old = work.context.variable(kernel[stmt.array].name, kernel[stmt.array].type);
    out.push_back(makeLoad(old, elementOf(stmt)));
    out.push_back(makeStore(elementOf(stmt), updated(stmt, old)));
  });
}

bool straighten(Workspace& work, const Kernel& kernel, Block& item, const std::set<ArrayId>& kept) {
  // A running total of halves would be rounded at each update.
  const bool sumsHalves =
      hasLoop(item) && anyStmt(item, [&](const Stmt& stmt) {
        return stmt.kind == StmtKind::Accumulate && isHalf(kernel[stmt.array].type);
      });
  int budget = kMostStraightenedStatements;
  if (sumsHalves || !unrollAll(work, item, budget)) return false;
  expandAccumulations(work, kernel, item, kept);
  scalariseLocals(work.context, kernel.arrays, item);
  propagateValues(work.context, item);
  return true;
}

}  // namespace ndk::middle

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

/// The statements that are left once every loop in `block` is unrolled, if that is at most `most`.
std::optional<int> unrolledSize(const Block& block, ExprMap& known, int most) {
  int size = 0;
  for (const Stmt& stmt : block) {
    Stmt head{.operands = stmt.kind == StmtKind::For ? stmt.operands : std::vector<Expr>()};
    for (Expr& bound : head.operands) bound = substitute(bound, known);
    const std::optional<std::int64_t> trips = stmt.kind == StmtKind::For ? constantTrips(head) : 1;
    if (!trips || stmt.kind == StmtKind::Loop) return std::nullopt;
    for (std::int64_t k = 0; k < *trips; ++k) {
      if (stmt.kind == StmtKind::For) known[stmt.results[0]] = head.operands[0] + k;
      const auto body = unrolledSize(stmt.body, known, most - size),
                 other = unrolledSize(stmt.otherwise, known, most - size);
      if (!body || !other || (size += *body + *other + 1) > most) return std::nullopt;
    }
  }
  return size;
}

bool touchesLocal(const Workspace& work, const Stmt& loop) {
  return anyStmt(loop, [&](const Stmt& stmt) {
    return stmt.isAccess() && work[stmt.array].space == Space::Local;
  });
}

/// The loops that a reduction group should share, because some run through rows that belong to one
/// item each and are too long for one thread to access without waste.
ExprSet loopsToShare(Workspace& work, const Stage& stage, Traffic& traffic) {
  ExprSet kept, longRows;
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
      if (*trips * access.bytes > kMostUnstagedRowBytes && !touchesLocal(work, loop))
        longRows.insert(loop.results[0]);
    }
  }
  // An item's loops are shared all alike, since each thread would repeat an unrolled one.
  if (kept.empty()) return kept;
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind != StmtKind::For) continue;
    if (!examineLoop(work, stmt).isParallel()) return longRows;
    if (constantTrips(stmt) > kMostUnsharedTrips) kept.insert(stmt.results[0]);
  }
  return kept;
}

}  // namespace

std::optional<std::int64_t> tripsToUnroll(const Workspace& work, const Stmt& stmt) {
  const auto trips =
      stmt.kind == StmtKind::For && !stmt.isOfProduct ? constantTrips(stmt) : std::nullopt;
  if (!trips || *trips * statementCount(stmt.body) > kMostUnrolledStatements) return std::nullopt;

  if (!hasLoop(stmt.body) || *trips <= kMostCopiesOfInnerLoop) return trips;
  // The inner loops of a triangle become constant only once the outer one is gone.
  ExprMap known;
  const int most = touchesLocal(work, stmt) ? kMostStatementsForRegisters : kMostUnrolledStatements;
  return anyStmt(stmt.body, isRagged) && unrolledSize({stmt}, known, most) ? trips : std::nullopt;
}

bool hasDistinctSteps(Repeat& repeat) {
  const auto branches = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::If && mentions(stmt.operands[0], repeat.steps.index);
  };
  const std::vector<Stage*> stages = stagesOf(repeat.body);
  const std::int64_t count = repeat.steps.extent.integer().value_or(0);
  return count > 0 && count <= kMostUnrolledSteps / std::ssize(stages) &&
         std::ranges::any_of(stages,
                             [&](const Stage* stage) { return anyStmt(stage->body, branches); }) &&
         std::ranges::none_of(stages, &Stage::isCooperative);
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

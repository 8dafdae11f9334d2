#include "compiler/transform/unroll.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "compiler/analysis/contraction.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/ir/local_sums.h"
#include "compiler/plan/products.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::int64_t kMaxTrips = 64;
constexpr std::int64_t kMaxUnrolledStatements = 400;
constexpr std::int64_t kMaxLocalVariables = 128;
constexpr int kMaxRounds = 4;

std::optional<std::int64_t> constantTrips(const Stmt& loop) {
  const auto begin = loop.operands[0].integer(), end = loop.operands[1].integer();
  if (!begin || !end || Wide{*end} - *begin > kMaxTrips) return std::nullopt;
  return *end < *begin ? 0 : *end - *begin;
}

std::int64_t statementCount(const Block& block) {
  std::int64_t count = 0;
  forEachStmt(block, [&](const Stmt&) { ++count; });
  return count;
}

/// The counters of loops through rows that belong to one item each and are too long for one thread
/// to fetch without waste.
ExprSet loopsForTeams(Workspace& work, const Stage& stage, Traffic& traffic) {
  ExprSet counters;
  for (const Access& access : traffic.heavy()) {
    if (access.loops.size() != 1 || access.isConditional) continue;
    const Stmt& loop = *access.loops[0];
    const auto trips = constantTrips(loop);
    const auto ownsRow = [&](const Dimension& axis) {
      return traffic.moves(access, axis.index) && !traffic.denseStride(access, axis.index);
    };
    if (!trips || *trips * access.bytes <= (access.isWrite() ? 16 : 32)) continue;
    if (traffic.denseStride(access, loop.results[0]) == 1 &&
        std::ranges::all_of(stage.axes, ownsRow)) {
      counters.insert(loop.results[0]);
    }
  }
  // The loops of an item are shared all alike, or the unrolled ones would be repeated by each lane.
  if (counters.empty()) return counters;
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind != StmtKind::For) continue;
    if (!examineLoop(work, stmt).isParallel()) return {};
    if (constantTrips(stmt) > 4) counters.insert(stmt.results[0]);
  }
  return counters;
}

/// The counters of the short loops that a GPU does better to keep.
ExprSet loopsToKeep(Workspace& work, const Stage& stage) {
  if (!work.isGpu() || !work.assume.isInformed() || !contains(stage.body, StmtKind::For)) return {};
  Traffic traffic(work, stage);
  ExprSet counters = loopsForTeams(work, stage, traffic);
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind == StmtKind::For && constantTrips(stmt) &&
        isLargeProduct(work, stage, traffic, stmt))
      counters.insert(stmt.results[0]);
  }
  return counters;
}

bool unrollOnce(Workspace& work, Block& block, const ExprSet& kept) {
  bool changed = false;
  expandStmts(block, [&](Stmt stmt, Block& out) {
    const auto trips = stmt.kind == StmtKind::For ? constantTrips(stmt) : std::nullopt;
    // Copies of an inner loop would each be planned apart, so only a few are made.
    const bool hasLoop = contains(stmt.body, StmtKind::For) || contains(stmt.body, StmtKind::Loop);
    if (!trips || kept.contains(stmt.results[0]) || (hasLoop && *trips > 4) ||
        *trips * statementCount(stmt.body) > kMaxUnrolledStatements) {
      return out.push_back(std::move(stmt));
    }
    for (std::int64_t k = 0; k < *trips; ++k) {
      append(out, freshCopy(work.context, stmt.body, {{stmt.results[0], stmt.operands[0] + k}}));
    }
    changed = true;
  });
  return changed;
}

/// The offset of an access to a constant or local array, if it is known and in range.
std::optional<std::size_t> knownOffset(Workspace& work, const Stmt& access) {
  const auto offset = work.offsetOf(access.array, access.indices).integer();
  if (!offset || *offset < 0 || offset >= work.elementCount(access.array).integer()) return {};
  return static_cast<std::size_t>(*offset);
}

void scalariseArrays(Workspace& work, Block& block) {
  std::map<ArrayId, std::vector<Expr>> cells;
  forEachStmt(std::as_const(block), [&](const Stmt& stmt) {
    const bool isShort = stmt.kind == StmtKind::Allocate &&
                         work.elementCount(stmt.array).integer() <= kMaxLocalVariables;
    if (isShort) cells[stmt.array];
  });
  forEachStmt(std::as_const(block), [&](const Stmt& stmt) {
    if (!stmt.isAccess() || !cells.contains(stmt.array)) return;
    if (stmt.kind > StmtKind::Store || !knownOffset(work, stmt)) cells.erase(stmt.array);
  });
  expandStmts(block, [&](Stmt stmt, Block& out) {
    const auto local = cells.find(stmt.array);
    if (stmt.kind == StmtKind::Allocate && local != cells.end()) {
      const Array& array = work[stmt.array];
      local->second.resize(static_cast<std::size_t>(*work.elementCount(stmt.array).integer()));
      for (Expr& cell : local->second) {
        cell = work.context.mutableVariable(array.name, array.type);
        out.push_back(makeLet(cell, work.context.integer(0, array.type)));
      }
      return;
    }
    if (stmt.isAccess() && local != cells.end()) {
      const Expr cell = local->second[*knownOffset(work, stmt)];
      stmt = stmt.isWrite() ? makeAssign(cell, stmt.operands[0]) : makeLet(stmt.results[0], cell);
    } else if (stmt.kind == StmtKind::Load && work[stmt.array].space == Space::Constant) {
      const Array& array = work[stmt.array];
      if (const auto offset = knownOffset(work, stmt)) {
        stmt = makeLet(stmt.results[0], work.context.constant(array.type, array.contents[*offset]));
      }
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace

void unrollShortLoops(Workspace& work, Stage& stage) {
  const ExprSet kept = loopsToKeep(work, stage);
  // Unrolling an outer loop can give an inner one constant bounds.
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = unrollOnce(work, stage.body, kept);
    simplify(work, stage.body);
  }
  const auto isScalarisable = [&](const Stmt& stmt) {
    if (!stmt.isAccess()) return stmt.kind == StmtKind::Allocate;
    return work[stmt.array].space == Space::Constant;
  };
  if (!anyStmt(stage.body, isScalarisable)) return;
  scalariseArrays(work, stage.body);
  gatherLocalSums(stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

#include "compiler/transform/unroll.h"

#include <map>
#include <optional>
#include <utility>

#include "compiler/ir/local_sums.h"
#include "compiler/plan/thresholds.h"
#include "compiler/plan/unrolling.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool unrollOnce(Workspace& work, Block& block, const ExprSet& kept) {
  bool changed = false;
  expandStmts(block, [&](Stmt stmt, Block& out) {
    const auto trips = tripsToUnroll(work, stmt);
    if (!trips || kept.contains(stmt.results[0])) return out.push_back(std::move(stmt));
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

/// The short local arrays that are only loaded and stored, at known offsets. Each has an empty
/// list, for the variables that will stand for its elements.
std::map<ArrayId, std::vector<Expr>> scalarisableArrays(Workspace& work, const Block& block) {
  std::map<ArrayId, std::vector<Expr>> cells;
  forEachStmt(block, [&](const Stmt& stmt) {
    const bool isShort = stmt.kind == StmtKind::Allocate &&
                         work.elementCount(stmt.array).integer() <= kMostScalarisedElements;
    if (isShort) cells[stmt.array];
  });
  forEachStmt(block, [&](const Stmt& stmt) {
    if (!stmt.isAccess() || !cells.contains(stmt.array)) return;
    const bool isPlain = stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Store;
    if (!isPlain || !knownOffset(work, stmt)) cells.erase(stmt.array);
  });
  return cells;
}

void scalariseArrays(Workspace& work, Block& block) {
  auto cells = scalarisableArrays(work, block);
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
  for (int sweep = 0; changed && sweep < kMostUnrollSweeps; ++sweep) {
    changed = unrollOnce(work, stage.body, kept);
    simplify(work, stage.body);
  }
  const auto mayScalarise = [&](const Stmt& stmt) {
    if (!stmt.isAccess()) return stmt.kind == StmtKind::Allocate;
    return work[stmt.array].space == Space::Constant;
  };
  if (!anyStmt(stage.body, mayScalarise)) return;
  scalariseArrays(work, stage.body);
  gatherLocalSums(stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle

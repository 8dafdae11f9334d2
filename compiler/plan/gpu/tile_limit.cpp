#include "compiler/plan/gpu/tile_limit.h"

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

int registersOf(Type type) { return std::max(sizeOf(type) / kRegisterBytes, 1); }

/// Loads are issued early, so all of an item's are held at once. Those whose offsets differ only
/// along the axes are shared with its neighbours, and count once.
int registersOfLoads(Workspace& work, const Stage& stage, const Traffic& traffic) {
  ExprSet axes;
  for (const Dimension& axis : stage.axes) axes.insert(axis.index);
  std::set<std::vector<std::uint32_t>> streams;
  int registers = 0;
  for (const Access& access : traffic.heavy()) {
    if (access.isWrite() || !mentionsAny(access.offset, axes)) continue;
    std::vector<std::uint32_t> stream{static_cast<std::uint32_t>(access.stmt->array)};
    for (const Expr index : access.stmt->indices)
      stream.push_back(index.integer() ? index.id() : 0);
    if (streams.insert(std::move(stream)).second)
      registers += registersOf(work[access.stmt->array].type);
  }
  return registers;
}

int registersOfCarried(const Block& body) {
  int most = 0;
  for (const Stmt& stmt : body) {
    int registers = 0;
    for (const Expr variable : stmt.isLoop() ? assignedBy(stmt) : std::vector<Expr>())
      registers += registersOf(variable.type());
    most = std::max(most, registers);
  }
  return most;
}

}  // namespace

int mostCopiesOfBody(Workspace& work, const Stage& stage, const Traffic& traffic) {
  const int registers =
      std::max(registersOfLoads(work, stage, traffic) + registersOfCarried(stage.body), 1);
  return std::min({floorPowerOfTwo(kMostTileStatements / (statementCount(stage.body) + 1)),
                   floorPowerOfTwo(kTileRegisters / registers), kMostItemsPerThread});
}

int mostItemsPerThread(Workspace& work, const Stage& stage, const Traffic& traffic) {
  std::int64_t localBytes = 1;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) localBytes += *constantBytes(work[stmt.array]);
  });
  return std::min(mostCopiesOfBody(work, stage, traffic),
                  floorPowerOfTwo(kMostTileLocalBytes / localBytes));
}

bool isWorthInterleaving(const Stage& stage, const Traffic& traffic) {
  if (isJammable(stage.body)) return true;
  std::set<const Stmt*> apart;
  const bool isBarred = anyStmt(stage.body, [&](const Stmt& stmt) {
    if (isIrregular(stmt)) forEachStmt(stmt.body, [&](const Stmt& inner) { apart.insert(&inner); });
    return stmt.kind == StmtKind::Print || (stmt.kind == StmtKind::Atomic && !stmt.results.empty());
  });
  const auto isApart = [&](const Access& access) { return apart.contains(access.stmt); };
  return !isBarred && std::ranges::none_of(traffic.heavy(), isApart) &&
         !std::ranges::all_of(traffic.heavy(), &Access::isWrite);
}

}  // namespace ndk::middle

#include "compiler/plan/gpu/own_rows.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/budget.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The shared memory of each thread, so that twelve warps can be resident. Memory is much faster
/// for whole cache lines of each row than for halves, which is worth the loss of some.
constexpr int kMostBytesPerThread = 512;
/// Less of a row than a sector would gain nothing.
constexpr int kNarrowestTile = 8;

constexpr int kFewestIterations = 16;
/// Each is a copy of the code that moves a tile.
constexpr std::size_t kMostRows = 12;

/// A row that is written must be written whole, with a new element in each iteration, and nothing
/// else in the loop may touch it.
bool canStage(Workspace& work, const Stmt& loop, OwnRow& row) {
  std::vector<const Stmt*> accesses;
  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.isAccess() && stmt.array == row.element.array) accesses.push_back(&stmt);
  });
  const ExprSet changing = changingIn(loop);
  const Stmt model = makeLoad({}, row.element);
  const bool isWritten = std::ranges::any_of(accesses, &Stmt::isWrite);
  for (const Stmt* access : accesses) {
    if (access->indices != row.element.indices) {
      if (isWritten && !areApart(work, *access, model, changing)) return false;
    } else if (access->kind != StmtKind::Load && access->kind != StmtKind::Store) {
      return false;
    } else {
      (access->isWrite() ? row.isStored : row.isLoaded) = true;
    }
  }
  const auto isIt = [&](const Stmt& stmt) {
    return stmt.isAccess() && stmt.array == model.array && stmt.indices == model.indices;
  };
  const auto storesIt = [&](const Stmt& stmt) { return stmt.isWrite() && isIt(stmt); };
  row.isConditional = std::ranges::none_of(loop.body, isIt);
  const auto isFilled = [&](Expr extent) { return work.assume.require(lt(0, extent)); };
  if (row.isStored && (std::ranges::none_of(loop.body, storesIt) ||
                       !areSeparate(work, {&model}, loop.results[0], changing)))
    return false;
  return std::ranges::all_of(work[model.array].shape, isFilled);
}

StagedLoop rowsIn(Workspace& work, const Stage& stage, Traffic& traffic, std::size_t at) {
  const Stmt& loop = stage.body[at];
  const Expr last = stage.axes.back().index, induction = loop.results[0];
  ExprSet data = declaredIn(stage.body);
  data.erase(induction);
  StagedLoop staged{.statement = at, .lead = work.integer(0)};
  for (const Access& access : traffic.heavyIn(loop)) {
    const int stride = traffic.denseStride(access, induction).value_or(0);
    OwnRow row{elementOf(*access.stmt)};
    const auto isSame = [&](const OwnRow& other) {
      return other.element.array == row.element.array &&
             other.element.indices == row.element.indices;
    };
    if (std::abs(stride) != 1 || !traffic.moves(access, last) ||
        traffic.denseStride(access, last) || mentionsAny(row.element.indices, data) ||
        std::ranges::any_of(staged.rows, isSame) || !canStage(work, loop, row))
      continue;
    ExprMap corner{{induction, loop.operands[0]}};
    for (const Dimension& axis : stage.axes) corner[axis.index] = work.integer(0);
    const Expr column = work.algebra.canonical(substitute(access.offset, corner));
    if (staged.rows.empty() && column.isLaunchInvariant())
      staged.lead = stride == 1 ? column : -1 - column;
    staged.rows.push_back(std::move(row));
  }
  return staged;
}

/// Loops take their tiles from one pool, and a row that is only stored takes one that is done with.
int bytesPerColumn(const Workspace& work, const std::vector<StagedLoop>& loops) {
  std::map<Type, int> most;
  for (const StagedLoop& loop : loops) {
    std::map<Type, std::array<int, 3>> counts;  // Only loaded, only stored, and both.
    for (const OwnRow& row : loop.rows)
      ++counts[work[row.element.array].type][!row.isStored ? 0 : !row.isLoaded ? 1 : 2];
    for (const auto& [type, count] : counts)
      most[type] = std::max(most[type], std::max(count[0], count[1]) + count[2]);
  }
  int bytes = 0;
  for (const auto& [type, count] : most) bytes += count * sizeOf(type);
  return bytes;
}

}  // namespace

std::optional<StagedRows> chooseStagedRows(Workspace& work, const Stage& stage) {
  const auto isBarred = [&](const Stmt& stmt) {
    return leavesEarly(stmt) || (stmt.isAtomic() && !stmt.results.empty()) ||
           !mayRunUnmasked(work, stmt);
  };
  if (!isTunable(work, stage) || stage.isChunked || stage.axes.empty() ||
      stage.axes.size() >= kMaxRank || std::ranges::none_of(stage.body, &Stmt::isLoop) ||
      std::ranges::any_of(stage.body, isBarred) || anyStmt(stage.body, &Stmt::contends))
    return std::nullopt;
  Traffic traffic(work, stage);
  StagedRows plan{.threads = kWarp};
  std::size_t rows = 0;
  bool isInOrder = false;
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    const Stmt& loop = stage.body[at];
    if (loop.kind != StmtKind::For || isRagged(loop)) continue;
    StagedLoop staged = rowsIn(work, stage, traffic, at);
    if (staged.rows.empty() || !isSizeExpr(tripsOf(work, loop)) ||
        !work.assume.prefer(le(kFewestIterations, tripsOf(work, loop))))
      continue;
    isInOrder |= !examineLoop(work, loop).isParallel();
    rows += staged.rows.size();
    plan.loops.push_back(std::move(staged));
  }
  if (!isInOrder || rows > kMostRows || wantsInnermostGroup(work, stage) ||
      !work.assume.prefer(le(kWarp, stage.axes.back().extent)))
    return std::nullopt;
  const int bytes = bytesPerColumn(work, plan.loops);
  plan.width = std::min(floorPowerOfTwo(kMostBytesPerThread / bytes), kWarp);
  if (plan.width < kNarrowestTile || (plan.width + 1) * bytes * plan.threads > cacheBudget(work))
    return std::nullopt;
  for (StagedLoop& loop : plan.loops) loop.lead = loop.lead & (plan.width - 1);
  return plan;
}

}  // namespace ndk::middle
